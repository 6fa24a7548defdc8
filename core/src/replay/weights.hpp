#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <span>
#include <vector>

#include "cachelens/burst_tally.hpp"

// Samples fall evenly in time, so slow code gets more than its share of them. Figures are per instruction
// or per access, so each burst is weighted by the instructions that its code runs in a nanosecond.
namespace cachelens {

/// Errors in pace are shared by all the bursts of a loop. This many loops are told apart.
inline constexpr std::size_t pace_groups = 8;

struct WeightedBurst {
  const BurstTally* tally = nullptr;
  double pace = 1;  ///< nanoseconds an instruction

  double time = 1;    ///< that it stands for, in samples
  double weight = 0;  ///< turns its counts into rates per nanosecond
  /// How its weight, in logarithms, would move with one standard error in each independent source of
  /// error: its own loop's pace, and the model's sense of how much slower slow code is.
  std::size_t group = 0;
  double group_error = 0;
  double model_error = 0;
  bool measured = false;
};

/// From 0 for a small loop, whose bursts are all alike, to 1 for a program. There bursts end sooner at some
/// places than at others, and rare events go unseen.
[[nodiscard]] inline double variety(const BurstTally& tally) {
  constexpr double varied_code = 150;
  return std::min(1.0, tally.code_size / varied_code);
}

/// The kept L2 sees only bursts, so it misses too often. `real_l2_share` of its misses are taken to be real.
[[nodiscard]] inline double modelled_pace(const BurstTally& tally, double real_l2_share) {
  return tally.modelled_pace + real_l2_share * tally.l2_stall;
}

/// The bursts among `tallies` that are long enough to count.
[[nodiscard]] std::vector<WeightedBurst> weigh(std::span<const BurstTally* const> tallies,
                                               double real_l2_share);

/// What a kind of figure may be off by besides noise, and how wide its interval may be to be of use.
struct Trust {
  double relative_bias = 0;
  double absolute_bias = 0;
  double unseen = 1;  ///< how far one unseen burst could move it, times the number of bursts
  double max_half_width = 0.2;
  double max_relative_half_width = 0;  ///< passing either limit will do
  double ceiling = 1;

  [[nodiscard]] Figure bound(double value, double below, double above) const;
};

/// A ratio of two weighted sums over bursts, with its uncertainty.
class RatioEstimator {
 public:
  void add(const WeightedBurst& burst, double numerator, double denominator);

  [[nodiscard]] double value() const { return denominator_ > 0 ? numerator_ / denominator_ : 0; }
  /// Half the 90% interval from noise and from errors in the weights. Empty with too few bursts.
  [[nodiscard]] std::optional<double> half_width() const;
  /// `too_low` is a further amount by which the value may fall short.
  [[nodiscard]] Figure estimate(const Trust& trust, double too_low = 0) const;

 private:
  struct Pair {
    double numerator = 0;
    double denominator = 0;
  };

  std::size_t bursts_ = 0;
  double numerator_ = 0;
  double denominator_ = 0;
  double numerator_squares_ = 0;
  double denominator_squares_ = 0;
  double products_ = 0;
  std::array<Pair, pace_groups + 1> shifts_{};  ///< of the sums, by source of error
};

/// Standard errors to a side of a 90% interval.
inline constexpr double z90 = 1.645;

}  // namespace cachelens
