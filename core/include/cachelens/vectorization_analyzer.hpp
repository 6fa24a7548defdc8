#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "cachelens/figures.hpp"
#include "cachelens/printable.hpp"
#include "cachelens/result.hpp"

namespace cachelens {

/// A vectorization rate below this is flagged.
inline constexpr double low_vectorization_rate = 0.7;

struct VectorizationAnalysis {
  std::uint64_t ideal_vector_ops = 0;      ///< the fewest that could do the work
  double vectorization_rate = 0;           ///< vector operations over all operations
  std::optional<double> lane_utilization;  ///< of the vector operations; empty without any
  double efficiency = 0;                   ///< ideal over actual operations
  bool flagged = false;

  bool operator==(const VectorizationAnalysis&) const = default;
};

class VectorizationAnalyzer {
 public:
  /// Refuses counts that no program could give, such as more elements than its operations have lanes.
  [[nodiscard]] static Result<VectorizationAnalysis> analyze_operation(std::uint64_t elements_processed,
                                                                       std::uint64_t simd_width,
                                                                       std::uint64_t actual_simd_ops,
                                                                       std::uint64_t scalar_ops);

  /// For a live program: its floating-point instructions by width, as counts or shares, on a CPU whose
  /// widest vectors have `vector_bits`. A lane is 64 bits. Empty when there are no instructions.
  [[nodiscard]] static std::optional<VectorizationAnalysis> analyze_mix(
      const EnumMap<Width, double>& instructions, std::uint32_t vector_bits);
};

[[nodiscard]] std::string to_string(const VectorizationAnalysis& analysis);
template <>
inline constexpr bool has_to_string<VectorizationAnalysis> = true;

}  // namespace cachelens
