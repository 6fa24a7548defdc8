#pragma once

#include <cstdint>
#include <optional>

#include "replay/x86/values.hpp"

namespace cachelens::x86 {

/// A conditional branch on flags that are unknown only because vector or floating-point values are.
struct OpenBranch {
  Condition condition = Condition::z;
  std::int64_t distance = 0;  ///< in bytes, from the next instruction to the destination
  std::uint32_t guesses = 0;  ///< made earlier in the burst
};

/// Whether to take the branch, or nothing to end the burst there.
[[nodiscard]] inline std::optional<bool> guess_branch(const OpenBranch& branch) {
  // After a floating-point comparison, parity means that there was a NaN.
  if (branch.condition == Condition::p) return false;
  if (branch.condition == Condition::np) return true;
  // The two sides of a short forward branch soon rejoin. Mixing them keeps a loop that one side leaves
  // from running for ever.
  constexpr std::int64_t short_distance = 128;
  if (branch.distance < 0 || branch.distance > short_distance) return std::nullopt;
  return (branch.guesses * 0x9e37'79b9U) >> 31 != 0;
}

}  // namespace cachelens::x86
