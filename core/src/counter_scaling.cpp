#include "cachelens/counter_scaling.hpp"

#include <algorithm>

namespace cachelens {
namespace {

using std::chrono::nanoseconds;

/// Groups rotate every 1 to 10 ms of a thread's CPU time, and a thread has at most a few dozen.
constexpr std::chrono::milliseconds usual_wait{500};
constexpr std::chrono::seconds longest_wait{10};

template <typename Number>
Number raise(Number& last, Number now) {
  const Number rise = std::max(last, now) - last;
  last += rise;
  return rise;
}

}  // namespace

void advance(GroupReading& last, nanoseconds enabled, nanoseconds running,
             std::span<const std::uint64_t> values, GroupReading& interval) {
  interval.enabled += raise(last.enabled, enabled);
  interval.running += raise(last.running, running);
  last.values.resize(values.size());
  interval.values.resize(values.size());
  for (std::size_t i = 0; i < values.size(); ++i) interval.values[i] += raise(last.values[i], values[i]);
}

std::optional<ScaledCounts> GroupScaler::scale(const GroupReading& interval,
                                               std::optional<nanoseconds> resident) {
  nanoseconds due = std::max(interval.running, resident.value_or(interval.enabled));
  if (interval.running <= nanoseconds::zero()) {
    waited_ += due;
    return std::nullopt;
  }
  // A target that runs little may not reach this group's turn in every interval. That time is made up
  // for now; a long starvation is not, since one turn says too little about it.
  if (!hopeless()) due += waited_;
  waited_ = {};
  const double factor = static_cast<double>(due.count()) / static_cast<double>(interval.running.count());
  ScaledCounts scaled{.observed = 1 / factor};
  for (const std::uint64_t value : interval.values) {
    scaled.values.push_back(static_cast<double>(value) * factor);
  }
  return scaled;
}

bool GroupScaler::starved() const { return waited_ > usual_wait; }

bool GroupScaler::hopeless() const { return waited_ > longest_wait; }

}  // namespace cachelens
