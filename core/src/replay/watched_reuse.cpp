#include <algorithm>
#include <cmath>

#include "far_reuse.hpp"

namespace cachelens {
namespace {

constexpr std::size_t min_watches = 25;
constexpr double measured_clock_error = 1.15;
constexpr double modelled_clock_error = 1.5;

struct Wait {
  double nanoseconds = 0;
  double line_rate = 0;  ///< at which its burst's code leaves lines waiting, per nanosecond
  bool reused = false;
};

}  // namespace

std::optional<WatchedReuse> WatchedReuse::of(std::span<const WeightedBurst> bursts, double user_share,
                                             std::uint32_t line_bytes) {
  std::vector<Wait> waits;
  double at_risk = 0;
  double rate_squares = 0;
  for (const WeightedBurst& burst : bursts) {
    const auto& watch = burst.tally->watch;
    if (!watch) continue;
    const double half_burst = burst.tally->executed * burst.pace / 2;
    waits.push_back({watch->nanoseconds * user_share, watch->waiting_lines / half_burst, watch->reused});
    at_risk += waits.back().line_rate;
    rate_squares += std::pow(waits.back().line_rate, 2);
  }
  if (waits.size() < min_watches) return std::nullopt;
  std::sort(waits.begin(), waits.end(),
            [](const Wait& a, const Wait& b) { return a.nanoseconds < b.nanoseconds; });

  // What a burst covers is known. After it, new lines come as fast as waiting lines are left behind.
  const auto count = static_cast<double>(bursts.size());
  double lines = 0;
  double now = 0;
  double line_rate = 0;
  double measured = 0;
  for (const WeightedBurst& burst : bursts) {
    lines += burst.tally->footprint_lines / count;
    now += burst.tally->executed * burst.pace / count;
    line_rate += burst.weight * burst.tally->far / count;
    measured += burst.measured / count;
  }

  WatchedReuse reuse;
  reuse.clock_error_ = std::lerp(modelled_clock_error, measured_clock_error, measured);
  reuse.watches_ = at_risk * at_risk / rate_squares;
  // Kaplan and Meier's estimate, with Greenwood's variance.
  double waiting = 1;
  double relative_variance = 0;
  for (const Wait& wait : waits) {
    lines += line_rate * waiting * std::max(0.0, wait.nanoseconds - now);
    now = std::max(now, wait.nanoseconds);
    reuse.points_.push_back({lines * line_bytes, waiting, waiting * waiting * relative_variance});
    const double hazard = wait.reused ? std::min(1.0, wait.line_rate / at_risk) : 0;
    waiting *= 1 - hazard;
    relative_variance += hazard * hazard / std::max(1 - hazard, 0.5);
    at_risk = std::max(at_risk - wait.line_rate, 1e-30);
  }
  reuse.points_.push_back({lines * line_bytes, waiting, waiting * waiting * relative_variance});
  return reuse;
}

const WatchedReuse::Point& WatchedReuse::point_at(double bytes) const {
  return *std::partition_point(points_.begin(), points_.end() - 1,
                               [&](const Point& point) { return point.bytes < bytes; });
}

WatchedReuse::Share WatchedReuse::misses(double bytes) const {
  const Point& point = point_at(bytes);
  const double noise = z90 * std::sqrt(point.variance) + 1 / watches_;
  // Lines that outlasted every watch may yet have been used before the cache was full.
  const double if_slower =
      point_at(bytes * clock_error_).waiting * std::min(1.0, std::sqrt(reach_bytes() / bytes));
  const double if_faster = point_at(bytes / clock_error_).waiting;
  return {point.waiting, std::max(0.0, point.waiting - std::hypot(noise, point.waiting - if_slower)),
          std::min(1.0, point.waiting + std::hypot(noise, if_faster - point.waiting))};
}

}  // namespace cachelens
