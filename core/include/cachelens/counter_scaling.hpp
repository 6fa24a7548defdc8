#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

// From what the kernel reads to estimates of what happened, when groups take turns on the counters.
namespace cachelens {

/// A group's counts and times: since it was opened, or over an interval.
struct GroupReading {
  std::chrono::nanoseconds enabled{};
  std::chrono::nanoseconds running{};  ///< the part of `enabled` spent on the counters
  std::vector<std::uint64_t> values;
};

/// Moves `last` up to a new reading, and adds the rise to `interval`. A field that dips, as one can
/// while a thread exits, adds nothing until it has passed its old height.
void advance(GroupReading& last, std::chrono::nanoseconds enabled, std::chrono::nanoseconds running,
             std::span<const std::uint64_t> values, GroupReading& interval);

struct ScaledCounts {
  std::vector<double> values;
  double observed = 1;  ///< the share of them that was counted rather than inferred
};

/// Scales one group's intervals, each by its own times.
class GroupScaler {
 public:
  /// Empty if the group didn't run. On a hybrid CPU, `resident` is the time spent on the group's kind of
  /// core: time on the other kind looks like multiplexing, but is not to be made up for.
  [[nodiscard]] std::optional<ScaledCounts> scale(const GroupReading& interval,
                                                  std::optional<std::chrono::nanoseconds> resident = {});
  /// Whether the group has waited longer than a turn usually takes to come round.
  [[nodiscard]] bool starved() const;
  /// Whether it has waited too long even for a target whose threads end before their first rotation.
  [[nodiscard]] bool hopeless() const;

 private:
  std::chrono::nanoseconds waited_{};
};

}  // namespace cachelens
