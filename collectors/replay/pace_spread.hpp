#pragma once

#include <algorithm>
#include <cmath>

#include "cachelens/burst_tally.hpp"

namespace cachelens {

/// How much the speeds of a target's recent bursts differ. Pure.
class PaceSpread {
 public:
  void learn(const BurstTally& tally) {
    constexpr double bursts_remembered = 150;
    if (tally.counts.instructions == 0) return;
    bursts_ = std::min(bursts_ + 1, bursts_remembered);
    const double speed = 1 / (tally.modelled_pace + tally.l2_stall / 2);
    mean_ = std::lerp(mean_, speed, 1 / bursts_);
    mean_square_ = std::lerp(mean_square_, speed * speed, 1 / bursts_);
  }

  /// Then the figures hang on how time is split among phases, which more samples tell cheaply.
  [[nodiscard]] bool differ_sharply() const { return mean_square_ > 1.16 * mean_ * mean_; }

 private:
  double bursts_ = 0;
  double mean_ = 0;
  double mean_square_ = 0;
};

}  // namespace cachelens
