#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <unordered_map>
#include <vector>

#include "cachelens/access_tracker.hpp"
#include "cachelens/memory_access_profile.hpp"
#include "cachelens/miss_curve.hpp"
#include "cachelens/reuse_stack.hpp"
#include "cachelens/snapshot.hpp"
#include "cachelens/trace_parser.hpp"

namespace cachelens {

struct TraceSettings {
  Host host;
  Shape shape;  ///< empty for a trace of addresses
  MemoryFormat memory_format = MemoryFormat::contiguous;
  std::uint32_t element_bytes = 4;  ///< also the size of an access that is given without one
};

/// Exact figures for a whole trace, in one pass. Memory follows its distinct lines and instructions.
class TraceAnalyzer {
 public:
  static constexpr std::size_t max_instructions = 1 << 21;

  [[nodiscard]] static Result<TraceAnalyzer> create(const TraceSettings& settings);

  /// One that reads the kind of trace that this expects.
  [[nodiscard]] TraceParser parser() const;
  /// After an error the figures are incomplete.
  [[nodiscard]] Result<> add(const TraceBatch& batch);
  /// The figures and advice for what has been added. Refuses a trace without accesses.
  [[nodiscard]] Result<TargetSnapshot> target() const;

 private:
  /// One instruction.
  struct Site {
    StrideTracker steps;
    std::uint64_t misses = 0;
    std::uint32_t bytes = 0;
  };
  /// The accesses that come without an instruction, as one series.
  struct Series {
    WalkTracker steps;
    WalkTracker missing_steps;  ///< only the steps that led to a miss
    AccessSample sample;
    std::uint32_t widest = 0;
  };
  struct Counts {
    std::uint64_t instructions = 0;
    std::uint64_t accesses = 0;
    std::uint64_t unsized = 0;
    std::uint64_t l1d_misses = 0;
    std::uint64_t l2_misses = 0;
    std::uint64_t conflict_misses = 0;
    std::uint64_t first_touches = 0;
    std::uint64_t repeated_loads = 0;
    std::uint64_t coalesced_loads = 0;
    std::uint64_t evicted_lines = 0;
    std::uint64_t evicted_used_bytes = 0;
    std::array<std::uint64_t, curve_points + 1> reuses{};
  };

  explicit TraceAnalyzer(const TraceSettings& settings);

  /// Returns whether it missed L1D.
  bool simulate(std::uint64_t address, std::uint32_t bytes);
  void follow(const TraceAccess& access, std::uint64_t address, std::uint32_t bytes, bool missed);
  [[nodiscard]] CacheFigures cache_figures() const;
  [[nodiscard]] MemoryAccessProfile profile() const;
  [[nodiscard]] AccessFigures access_figures(const std::optional<AccessStatistics>& shaped) const;

  TraceSettings settings_;
  int line_shift_;
  LineUseCache l1d_;
  LruCache l2_;
  ReuseStack stack_;
  std::unordered_map<std::uint64_t, Site> sites_;
  Series series_;
  std::optional<AccessTracker> tracker_;
  Counts counts_;
};

}  // namespace cachelens
