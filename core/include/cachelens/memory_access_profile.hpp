#pragma once

#include <optional>
#include <string>

#include "cachelens/figures.hpp"
#include "cachelens/printable.hpp"
#include "cachelens/result.hpp"

namespace cachelens {

/// What a profile is worked out from. The counts may be weighted.
struct AccessCounts {
  double accesses = 0;
  double conflict_misses = 0;  ///< L1 misses that a fully associative cache of the same size would hit
  double repeated_loads = 0;   ///< loads by an instruction that has loaded before
  double coalesced_loads = 0;
  double filled_bytes = 0;  ///< brought into L1
  double used_bytes = 0;    ///< of those

  AccessCounts& operator+=(const AccessCounts& other);
};

/// Events per instruction.
struct InstructionMix {
  double l1d_misses = 0;
  std::optional<double> l2_misses;
  double floating_point = 0;
  double accesses = 1.0 / 3;  ///< usual for compiled code
};

/// Three fractions from 0 to 1. One is empty when nothing happened that it could be a fraction of.
struct MemoryAccessProfile {
  /// Loads that touch the same line as that instruction's previous load, or the next line either way.
  std::optional<double> coalesced_ratio;
  /// Accesses that miss L1 only because their set is full.
  std::optional<double> bank_conflict_rate;
  /// Bytes used between a line's fill and its eviction, over the line size.
  std::optional<double> cache_line_utilization;

  /// Refuses a value that is no fraction.
  [[nodiscard]] static Result<MemoryAccessProfile> create(double coalesced_ratio, double bank_conflict_rate,
                                                          double cache_line_utilization);
  [[nodiscard]] static MemoryAccessProfile of(const AccessCounts& counts);
  [[nodiscard]] static MemoryAccessProfile of(const AccessFigures& figures);

  /// What limits code with this profile. Empty when the answer hangs on something that was not measured.
  [[nodiscard]] std::optional<Bottleneck> bottleneck(const InstructionMix& mix) const;

  bool operator==(const MemoryAccessProfile&) const = default;
};

[[nodiscard]] std::string to_string(const MemoryAccessProfile& profile);
template <>
inline constexpr bool has_to_string<MemoryAccessProfile> = true;

}  // namespace cachelens
