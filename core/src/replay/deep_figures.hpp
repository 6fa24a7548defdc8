#pragma once

#include <span>
#include <string>
#include <vector>

#include "weights.hpp"

namespace cachelens {

/// Adds to `figures`, which has its L1D figures, those that reach beyond a burst: L2, the working set, the
/// utilizations and the miss-ratio curve. Each that is withheld gets a sentence in `notes`.
void add_deep_figures(std::span<const WeightedBurst> bursts, const CacheConfig& caches, double user_share,
                      CacheFigures& figures, std::vector<std::string>& notes);

/// Sets all the L2 figures from the misses per access, if they are known well enough.
void set_l2_figures(const Estimate& per_access, CacheFigures& figures);

/// Of the misses in the kept L2, the share that watched lines bear out.
[[nodiscard]] double real_share_of_kept_misses(std::span<const WeightedBurst> bursts,
                                               const CacheConfig& caches, double user_share);

}  // namespace cachelens
