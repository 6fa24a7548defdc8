#pragma once

#include <span>
#include <string>

#include "cachelens/figures.hpp"

namespace cachelens {

/// Miss ratio against cache size, on a logarithmic axis that marks `caches`. `curve` is not empty.
[[nodiscard]] std::string curve_svg(std::span<const CurvePoint> curve, const CacheConfig& caches);

}  // namespace cachelens
