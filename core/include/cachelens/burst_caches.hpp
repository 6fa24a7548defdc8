#pragma once

#include <optional>
#include <vector>

#include "cachelens/burst_tally.hpp"
#include "cachelens/cold_start.hpp"
#include "cachelens/dataflow.hpp"
#include "cachelens/far_lines.hpp"
#include "cachelens/lru_cache.hpp"
#include "cachelens/reuse_stack.hpp"
#include "cachelens/stride_tracker.hpp"

namespace cachelens {

/// The simulated core of one thread. Keeping it from burst to burst stands in for what ran in between.
struct KeptCore {
  explicit KeptCore(const CacheConfig& caches)
      : l1{caches.l1d, caches.line_bytes}, l2{caches.l2, caches.line_bytes} {}

  LineUseCache l1;
  LruCache l2;
  FarLines far_lines;
  BranchModel branches;
  ColdStart cold_start;
  float list_miss_ratio = 0;   ///< lately, of walks along linked lists
  std::uint32_t accesses = 0;  ///< numbers each fill; it may wrap
};

/// The reads, or the plain writes, of one instruction in one burst.
struct AccessSite {
  StrideTracker steps;

  std::uint32_t instruction = 0;
  std::uint32_t bytes = 0;
  std::uint32_t accesses = 0;
  std::uint32_t l1_misses = 0;
  std::uint32_t l2_misses = 0;
  std::uint32_t conflict_misses = 0;
  std::uint32_t far = 0;
  std::uint32_t coalesced = 0;
  std::uint32_t filled_lines = 0;
  std::uint32_t used_bytes = 0;
  bool reads = false;
  std::optional<StrideClass> kind;  ///< left for the caller
};

/// Runs bursts through the simulated caches. It holds only scratch space, so one serves all targets.
class BurstCaches {
 public:
  explicit BurstCaches(const CacheConfig& caches);

  /// Fills in the tally's reuse distances, and gives what each site did in the `counted` accesses.
  /// The sites are valid until the next call.
  std::span<AccessSite> run(const Burst& burst, Stretch counted, KeptCore& core, BurstTally& tally);
  /// For each counted access of the last burst.
  [[nodiscard]] std::span<const Served> served() const { return served_; }

 private:
  class Pass;

  CacheConfig caches_;
  ReuseStack stack_;
  LruCache empty_l2_;
  std::vector<std::uint64_t> first_touches_;
  std::vector<Served> served_;
  std::vector<AccessSite> sites_;
  std::vector<std::uint32_t> site_numbers_;  ///< two for each instruction; 0 is none
};

}  // namespace cachelens
