#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "cachelens/burst.hpp"
#include "cachelens/function.hpp"
#include "cachelens/miss_curve.hpp"

// What is kept of a burst. A part of it only warms the simulated caches; the counts are of the rest.
// An access is "near" if its line was touched earlier in the burst, so that its fate is known, and else
// "far".
namespace cachelens {

/// A burst shorter than this says nothing.
inline constexpr std::uint32_t min_burst_instructions = 100;

struct Counts {
  float instructions = 0;
  float accesses = 0;
  float l1_misses = 0;
  float l2_misses = 0;  ///< in a cache kept across bursts, which is right only in proportion
  float conflict_misses = 0;
  float repeated_loads = 0;
  float coalesced_loads = 0;
  float filled_lines = 0;
  float used_lines = 0;  ///< the same lines, each by the share of its bytes that was used
  float packed = 0;
  EnumMap<Width, float> fp;
  EnumMap<Pattern, float> patterns;  ///< accesses by instructions that ran often enough to show one
  EnumMap<Pattern, float> miss_patterns;

  Counts& operator+=(const Counts& other);
};

struct FunctionTally {
  CodeLocation worst;  ///< the instruction with the most L1 misses
  float worst_misses = 0;
  std::int32_t stride_bytes = 0;  ///< of the strided instruction with the most; 0 if there is none
  Counts counts;
};

/// How long ago a sample of the far lines had last been seen, in earlier bursts of the same thread.
struct FarSample {
  std::array<std::uint16_t, curve_points> seen{};  ///< by `curve_bucket` of the distance
  std::uint16_t unseen = 0;
  float lines_each = 1;   ///< the far lines that each sampled one stands for
  float reach_bytes = 0;  ///< the longest distance that could have been seen
};

/// Only half a line can be watched.
enum class NextUse : std::uint8_t {
  unseen,  ///< the watch ended first
  sure,    ///< of several words, or of the only one that the burst used: such a use is not missed
  lucky,   ///< of one word by chance: as many others fall on the half that isn't watched
};

/// How long a line that the burst had finished with waited for its next use.
struct WatchResult {
  float waiting_lines = 0;  ///< lines last touched in the burst's first half; the watched one stands for them
  float nanoseconds = 0;    ///< of the thread's time on a CPU
  NextUse next_use = NextUse::unseen;
};

/// A key for a function, or for a part of a large one or of code without symbols.
[[nodiscard]] inline std::uint32_t region_of(const CodeLocation& location) {
  return static_cast<std::uint32_t>(std::hash<const Function*>{}(location.function.get()) * 31 +
                                    location.offset / 2048);
}

struct BurstTally {
  CodeLocation sampled;  ///< no function if the thread could not be followed at all
  std::uint32_t executed = 0;
  BurstEnd end = BurstEnd::unreadable_code;
  bool held = true;  ///< the thread stood still, so all its memory could be read
  Counts counts;
  std::vector<FunctionTally> functions;  ///< the busiest few

  std::vector<std::uint32_t> later_regions;  ///< where cheap samples found the thread in the next moments

  std::uint64_t loop = 0;              ///< the same for bursts that should go at the same pace
  float modelled_pace = 1;             ///< nanoseconds an instruction, if nothing missed L2
  float l2_stall = 0;                  ///< what the misses in the kept L2 would add to that
  std::optional<float> measured_pace;  ///< in all, where a loop's counter showed it

  std::uint32_t code_size = 0;  ///< distinct instructions

  float cold_l1_misses = 0;     ///< put down to the cold start, and left out of the counts
  float doubtful_l1_hits = 0;   ///< on lines that only an earlier burst put there
  float certain_l2_misses = 0;  ///< whatever came before the burst
  float uncertain_far = 0;      ///< far accesses that are not among those
  float far = 0;
  float far_in_sweeps = 0;  ///< by sequential and strided instructions
  float footprint_lines = 0;
  std::array<float, 60> near{};  ///< by `curve_bucket` of the distance
  FarSample far_sample;
  std::optional<std::uint64_t> far_address;  ///< one of them
  std::optional<WatchResult> watch;
};

}  // namespace cachelens
