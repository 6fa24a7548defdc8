#include "cachelens/stride_tracker.hpp"

namespace cachelens {

StrideClass classify_steps(std::span<const StepCount> commonest, std::uint64_t total,
                           std::uint64_t contiguous) {
  EnumMap<Pattern, std::uint64_t> votes;
  EnumMap<Pattern, std::int64_t> strides;
  std::uint64_t regular = 0;
  for (const auto& [step, count] : commonest) {
    const auto size = step < 0 ? -static_cast<std::uint64_t>(step) : static_cast<std::uint64_t>(step);
    const Pattern pattern = size == 0            ? Pattern::broadcast
                            : size <= contiguous ? Pattern::sequential
                                                 : Pattern::strided;
    // One jump is no stride.
    if (pattern == Pattern::strided && count < 2) continue;
    if (votes[pattern] == 0) strides[pattern] = step;
    votes[pattern] += count;
    regular += count;
  }
  if (regular == 0 || regular * 2 < total) return {};
  Pattern best = Pattern::sequential;
  for (const Pattern pattern : {Pattern::strided, Pattern::broadcast}) {
    if (votes[pattern] > votes[best]) best = pattern;
  }
  return {best, strides[best]};
}

}  // namespace cachelens
