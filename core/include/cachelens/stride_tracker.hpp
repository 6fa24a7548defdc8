#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "cachelens/figures.hpp"

namespace cachelens {

/// Whether two lines are the same or next to each other.
[[nodiscard]] constexpr bool coalesced(std::uint64_t previous_line, std::uint64_t line) {
  return line - previous_line + 1 <= 2;
}

struct StepCount {
  std::int64_t step = 0;
  std::uint64_t count = 0;  ///< never more than the true count
};

struct StrideClass {
  Pattern pattern = Pattern::random;  ///< sequential, strided, broadcast or random
  std::int64_t stride = 0;            ///< the commonest step of that pattern; 0 for random
};

/// The pattern of `total` steps, the commonest of which are given by falling count.
/// A step of up to `contiguous` either way is sequential.
[[nodiscard]] StrideClass classify_steps(std::span<const StepCount> commonest, std::uint64_t total,
                                         std::uint64_t contiguous);

/// The commonest signed steps between successive positions, such as one instruction's addresses.
template <std::size_t Slots>
class BasicStrideTracker {
 public:
  /// Returns the step from the previous position, which means nothing for the first.
  std::int64_t record(std::uint64_t position) {
    const auto step = static_cast<std::int64_t>(position - last_);
    last_ = position;
    if (positions_++ != 0) count(step);
    return step;
  }

  /// Call before `record`: whether `address` is in the previous one's line or the next either way.
  [[nodiscard]] bool coalesces(std::uint64_t address, int line_shift) const {
    return positions_ != 0 && coalesced(last_ >> line_shift, address >> line_shift);
  }

  [[nodiscard]] std::uint64_t last() const { return last_; }
  [[nodiscard]] std::uint64_t steps() const { return positions_ == 0 ? 0 : positions_ - 1; }
  [[nodiscard]] std::span<const StepCount> commonest() const { return slots_; }
  /// `contiguous` is the size of an access or, in an unrolled loop, of all that one pass covers.
  [[nodiscard]] StrideClass classify(std::uint64_t contiguous) const {
    return classify_steps(slots_, steps(), contiguous);
  }

 private:
  void count(std::int64_t step) {
    for (std::size_t i = 0; i < Slots; ++i) {
      if (slots_[i].step != step) continue;
      ++slots_[i].count;
      for (; i > 0 && slots_[i].count > slots_[i - 1].count; --i) std::swap(slots_[i], slots_[i - 1]);
      return;
    }
    // A new step takes a free slot, or wears the rarest down.
    std::size_t rarest = Slots - 1;
    while (rarest > 0 && slots_[rarest - 1].count == 0) --rarest;
    if (slots_[rarest].count > 1) {
      --slots_[rarest].count;
    } else {
      slots_[rarest] = {step, 1};
    }
  }

  std::uint64_t last_ = 0;
  std::uint64_t positions_ = 0;
  std::array<StepCount, Slots> slots_{};
};

/// One cache line in size.
using StrideTracker = BasicStrideTracker<3>;

/// For all the accesses of a walk together.
using WalkTracker = BasicStrideTracker<8>;

/// One instruction's steps, and the size of its accesses.
struct StrideSite {
  const StrideTracker* steps = nullptr;
  std::uint32_t bytes = 0;
};

/// The class of each site. An unrolled loop is sequential if its instructions, which share a step, together
/// cover that step.
[[nodiscard]] std::vector<StrideClass> classify_together(std::span<const StrideSite> sites);

}  // namespace cachelens
