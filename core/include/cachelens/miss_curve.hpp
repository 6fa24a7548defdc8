#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "cachelens/figures.hpp"

// Miss-ratio curves share one grid of cache sizes, four to the octave: 1, 1.25, 1.5, 1.75, 2 KiB ... 4 GiB.
namespace cachelens {

inline constexpr std::size_t curve_points = 89;

[[nodiscard]] constexpr std::uint64_t curve_bytes(std::size_t point) {
  return (std::uint64_t{4} + point % 4) << (8 + point / 4);
}

/// The first point at which a reuse at this stack distance hits, or `curve_points` if there is none.
[[nodiscard]] constexpr std::size_t curve_bucket(std::uint32_t distance, std::uint32_t line_bytes) {
  const std::uint64_t bytes = std::max<std::uint64_t>(std::uint64_t{distance} * line_bytes, 1023);
  const auto octave = static_cast<std::size_t>(63 - std::countl_zero(bytes));
  return std::min<std::size_t>(octave * 4 + (bytes >> (octave - 2)) - 43, curve_points);
}

/// The curve of `accesses`, of which `reuses[b]` fell in bucket `b`; the rest miss at every size.
/// It ends at the first size beyond which it no longer falls.
[[nodiscard]] std::vector<CurvePoint> miss_ratio_curve(std::span<const double> reuses, double accesses);

/// The smallest size on the curve that hits 99% of accesses, first touches aside.
/// Empty if none does, or if every access is a first touch.
[[nodiscard]] std::optional<std::uint64_t> working_set_bytes(std::span<const CurvePoint> curve,
                                                             double first_touch_ratio);

}  // namespace cachelens
