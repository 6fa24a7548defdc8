#include "replay/loop_pace.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <span>

#include "replay/sampler.hpp"

namespace cachelens {
namespace {

constexpr std::size_t min_changes = 3;
constexpr double fastest_pace = 0.02;
constexpr double slowest_pace = 500;

double difference(std::uint64_t later, std::uint64_t earlier) {
  return static_cast<double>(static_cast<std::int64_t>(later - earlier));
}

}  // namespace

void LoopPace::add(std::uint32_t executed, const Values& registers) {
  if (count_ == checkpoints_.size()) return;
  Checkpoint& checkpoint = checkpoints_[count_++] = {executed};
  for (unsigned index = 0; index < registers.size(); ++index) {
    checkpoint.values[index] = registers[index].value_or(0);
    if (registers[index]) checkpoint.known |= 1U << index;
  }
}

void LoopPace::clear() {
  ::explicit_bzero(checkpoints_.data(), count_ * sizeof(Checkpoint));
  count_ = 0;
}

std::optional<LoopPace::Counter> LoopPace::counter_in(unsigned index) const {
  const auto points = std::span{checkpoints_}.first(count_);
  std::vector<const Checkpoint*> changes;
  Counter counter{.smallest_step = INFINITY};
  for (std::size_t i = 0; i < points.size(); ++i) {
    if ((points[i].known >> index & 1) == 0) return std::nullopt;
    const double step = i == 0 ? 0 : difference(points[i].values[index], points[i - 1].values[index]);
    if (step == 0) continue;
    if (step * counter.slope < 0) return std::nullopt;
    counter = {step, std::min(counter.smallest_step, std::abs(step))};
    changes.push_back(&points[i]);
  }
  if (changes.empty()) return counter;

  const Checkpoint& first = *changes.front();
  const double span = changes.back()->executed - first.executed;
  if (changes.size() < min_changes || span < points.back().executed / 2.0) return std::nullopt;
  const double total = difference(changes.back()->values[index], first.values[index]);
  counter.slope = total / span;
  const bool straight = std::all_of(changes.begin(), changes.end(), [&](const Checkpoint* point) {
    const double expected = counter.slope * (point->executed - first.executed);
    return std::abs(difference(point->values[index], first.values[index]) - expected) <= std::abs(total) / 10;
  });
  return straight ? std::optional{counter} : std::nullopt;
}

std::optional<float> LoopPace::between(const TimerRecord& earlier, const TimerRecord& later,
                                       std::chrono::nanoseconds sample_cost) const {
  const auto gap = later.time - earlier.time;
  if (count_ <= min_changes || gap < Sampler::lead / 2 || gap > Sampler::lead * 3 / 2) return std::nullopt;
  std::vector<double> distances;
  for (unsigned index = 0; index < earlier.registers.general.size(); ++index) {
    const auto counter = counter_in(index);
    if (!counter) continue;
    const double moved = difference(later.registers.general[index], earlier.registers.general[index]);
    if (counter->slope == 0) {
      // An outer loop has moved on, so the counters of inner ones have started again.
      if (moved != 0 && later.registers.general[index] == checkpoints_[0].values[index]) return std::nullopt;
    } else if (std::abs(moved) >= 2 * counter->smallest_step) {
      distances.push_back(moved / counter->slope);
    }
  }
  if (distances.empty()) return std::nullopt;
  std::sort(distances.begin(), distances.end());
  const double pace =
      std::chrono::duration<double, std::nano>{gap - sample_cost}.count() / distances[distances.size() / 2];
  if (pace < fastest_pace || pace > slowest_pace) return std::nullopt;
  return static_cast<float>(pace);
}

}  // namespace cachelens
