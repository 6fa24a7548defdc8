#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "cachelens/burst.hpp"

namespace cachelens {

/// How fast this machine's cores are.
struct CoreSpeed {
  float nanoseconds_per_cycle = 0.3F;
  float instructions_per_cycle = 5;  ///< at best
};

/// Where an access found its line.
enum class Served : std::uint8_t {
  by_l1,
  by_l2,
  from_beyond,
  beside_last_miss,  ///< from beyond too, but next to a line that has just come, so likely prefetched
};

/// What befell a burst in the simulated caches and branch predictor.
struct Mishaps {
  std::span<const Served> accesses;
  std::vector<bool> prefetched;  ///< for each instruction: would the hardware fetch its lines ahead of it?
  std::vector<bool> surprises;   ///< for each step: was the branch to it unforeseen?
};

/// What a burst's dependencies between instructions show.
struct Dataflow {
  float pace = 1;            ///< nanoseconds an instruction, if nothing had missed L2
  float l2_stall = 0;        ///< what the L2 misses add to that
  std::vector<bool> chases;  ///< for each instruction: does its address come from its own last load?
};

/// Times a few parts of `steps` on a model of an out-of-order core.
[[nodiscard]] Dataflow trace_dataflow(const Burst& burst, Stretch steps, const Mishaps& mishaps,
                                      CoreSpeed speed);

/// A rough model of a branch predictor, kept across a thread's bursts.
class BranchModel {
 public:
  /// Learns from a burst, and says which of its steps it did not foresee.
  std::vector<bool> surprises(const Burst& burst);

 private:
  static constexpr int index_bits = 13;
  /// The last destination after each path; the tables look back 1, 6 and 32 steps.
  std::array<std::array<std::uint8_t, 1 << index_bits>, 3> destinations_{};
  std::array<std::uint8_t, 1 << index_bits> sources_{};  ///< tags for the first table
};

}  // namespace cachelens
