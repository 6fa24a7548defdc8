#include "replay/watch_policy.hpp"

#include <algorithm>
#include <cmath>

namespace cachelens {
namespace {

constexpr double bursts_to_learn = 8;
constexpr double bursts_remembered = 100;
/// With fewer misses than this in the kept L2, bursts alone give the answer.
constexpr double misses_worth_watching = 0.002;
constexpr double most_time_lost = 0.6;
/// Code that brings in lines more slowly than this has too few misses to matter.
constexpr double slowest_lines_per_nanosecond = 0.004;
/// Most far lines turn out to be old ones, so a cache fills this many times more slowly than they come.
constexpr double patience = 20;

}  // namespace

void WatchPolicy::learn(const BurstTally& tally, bool copying) {
  bursts_ = std::min(bursts_ + 1, bursts_remembered);
  const auto blend = [&](double& mean, double value) { mean = std::lerp(mean, value, 1 / bursts_); };
  blend(copying_, copying ? 1 : 0);
  if (tally.counts.accesses == 0) return;
  blend(l2_miss_ratio_, tally.counts.l2_misses / tally.counts.accesses);
  blend(far_lines_per_nanosecond_,
        tally.far / (tally.counts.instructions *
                     tally.measured_pace.value_or(tally.modelled_pace + tally.l2_stall / 2)));
}

double WatchPolicy::time_lost(const WatchCosts& costs) const {
  return 1 - 1 / (1 + copying_ * (costs.copy_slowdown - 1));
}

std::optional<std::chrono::nanoseconds> WatchPolicy::limit(const CacheConfig& caches,
                                                           const WatchCosts& costs) const {
  if (bursts_ < bursts_to_learn || l2_miss_ratio_ < misses_worth_watching ||
      time_lost(costs) > most_time_lost)
    return std::nullopt;
  using namespace std::chrono_literals;
  const double lines = static_cast<double>(caches.l2.bytes) / caches.line_bytes;
  const double rate = std::max(far_lines_per_nanosecond_ / patience, slowest_lines_per_nanosecond);
  return std::min<std::chrono::nanoseconds>(std::chrono::nanoseconds{std::lround(lines / rate)}, 20ms);
}

}  // namespace cachelens
