#pragma once

#include <cstdint>

#include "cachelens/snapshot.hpp"

namespace cachelens {

/// Whose figures a report shows.
enum class SourceChoice : std::uint8_t { automatic, counter, replay };
template <>
inline constexpr auto enum_names<SourceChoice> = std::array{"auto", "counter", "replay"};

/// `automatic` takes each figure from the counters where they give it, and from replay otherwise.
/// Shares that add up to 1 are taken together, from one source.
[[nodiscard]] Figures choose_figures(const TargetSnapshot& target, SourceChoice choice);

}  // namespace cachelens
