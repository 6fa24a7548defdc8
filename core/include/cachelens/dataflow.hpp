#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "cachelens/burst.hpp"

namespace cachelens {

/// What a burst's dependencies between instructions show.
struct Dataflow {
  double cycles_per_instruction = 1;  ///< if every load hit and every branch were foreseen
  std::vector<bool> chases;           ///< for each instruction: does its address come from its own last load?
};

/// Follows a few short stretches of `steps`, which must be a part of `burst.steps`.
[[nodiscard]] Dataflow trace_dataflow(const Burst& burst, std::span<const Step> steps);

/// A rough model of a branch predictor, kept across a thread's bursts.
class BranchModel {
 public:
  /// Learns from `steps`, and says how many of their branches it did not foresee.
  std::uint32_t surprises(const Burst& burst, std::span<const Step> steps);

 private:
  static constexpr int index_bits = 13;
  std::array<std::uint8_t, 1 << index_bits> by_address_{};
  std::array<std::uint8_t, 1 << index_bits> by_path_{};
};

}  // namespace cachelens
