#pragma once

#include <chrono>
#include <optional>

#include "cachelens/burst_tally.hpp"
#include "replay/line_watch.hpp"

namespace cachelens {

/// Decides from a target's recent bursts whether watching a line is worth what it costs the target. Pure.
class WatchPolicy {
 public:
  /// `copying` says that the sample fell on a string instruction.
  void learn(const BurstTally& tally, bool copying);

  /// How long a watch may last; empty if there should be none.
  [[nodiscard]] std::optional<std::chrono::nanoseconds> limit(const CacheConfig& caches,
                                                              const WatchCosts& costs) const;
  /// The share of a watched thread's time that goes to slower copies.
  [[nodiscard]] double time_lost(const WatchCosts& costs) const;

 private:
  double bursts_ = 0;
  double l2_miss_ratio_ = 0;
  double far_lines_per_nanosecond_ = 0;
  double copying_ = 0;
};

}  // namespace cachelens
