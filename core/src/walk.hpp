#pragma once

#include <optional>
#include <span>

#include "cachelens/stride_tracker.hpp"
#include "cachelens/tensor_layout.hpp"

namespace cachelens {

/// What one series of steps says of the way through the data.
struct Walk {
  EnumMap<Pattern, double> shares;  ///< they add up to 1, or to 0 without steps
  std::optional<Pattern> dominant;
  std::int64_t stride = 0;  ///< the commonest step that is neither 0 nor contiguous; 0 if there is none
};

/// Reads `total` steps, the commonest of which are given by falling count, against the axes of a layout.
/// A step of up to `contiguous` either way goes along the innermost axis, or is sequential without axes.
[[nodiscard]] Walk read_walk(std::span<const StepCount> commonest, std::uint64_t total,
                             std::span<const TensorLayout::Axis> axes, std::int64_t contiguous = 1);

/// The pattern with the greatest share, unless all are 0.
[[nodiscard]] std::optional<Pattern> dominant_of(const EnumMap<Pattern, double>& shares);

}  // namespace cachelens
