#include "cachelens/source_choice.hpp"

#include <algorithm>

namespace cachelens {
namespace {

void prefer(Figure& chosen, const Figure& counted) {
  if (counted) chosen = counted;
}

void prefer(EnumMap<CacheLevel, Figure>& chosen, const EnumMap<CacheLevel, Figure>& counted) {
  for (const CacheLevel level : enum_values<CacheLevel>) prefer(chosen[level], counted[level]);
}

template <NamedEnum Enum>
void prefer_shares(EnumMap<Enum, Figure>& chosen, const EnumMap<Enum, Figure>& counted) {
  const auto measured = [](const Figure& share) { return share.has_value(); };
  if (std::any_of(counted.values.begin(), counted.values.end(), measured)) chosen = counted;
}

}  // namespace

Figures choose_figures(const TargetSnapshot& target, SourceChoice choice) {
  const Figures& counted = target.counter_figures;
  if (choice == SourceChoice::counter) return counted;
  Figures chosen = target.replay.figures;
  if (choice == SourceChoice::replay) return chosen;

  prefer(chosen.cache.accesses_per_instruction, counted.cache.accesses_per_instruction);
  prefer(chosen.cache.miss_ratio, counted.cache.miss_ratio);
  prefer(chosen.cache.misses_per_instruction, counted.cache.misses_per_instruction);
  prefer(chosen.cache.l2_misses_per_access, counted.cache.l2_misses_per_access);
  prefer(chosen.simd.vectorization_ratio, counted.simd.vectorization_ratio);
  prefer(chosen.simd.simd_instruction_ratio, counted.simd.simd_instruction_ratio);
  prefer(chosen.simd.fp_instruction_ratio, counted.simd.fp_instruction_ratio);
  prefer(chosen.simd.efficiency, counted.simd.efficiency);
  prefer_shares(chosen.simd.fp_widths, counted.simd.fp_widths);
  prefer_shares(chosen.topdown, counted.topdown);
  return chosen;
}

}  // namespace cachelens
