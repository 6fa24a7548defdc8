#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "cachelens/printable.hpp"
#include "cachelens/threshold_table.hpp"

namespace cachelens {

enum class ExecPolicy : std::uint8_t { sequential, parallel };
template <>
inline constexpr auto enum_names<ExecPolicy> = std::array{"sequential", "parallel"};

/// Tells for each operation whether a problem is large enough to gain from threads.
class PerformanceManager {
 public:
  /// With one usable CPU everything is sequential; any greater number gives the same answers.
  explicit PerformanceManager(ThresholdTable thresholds, std::uint32_t usable_cpus = 2)
      : thresholds_{std::move(thresholds)}, usable_cpus_{usable_cpus} {}

  [[nodiscard]] const ThresholdTable& thresholds() const { return thresholds_; }

  /// The key of these three is the cube root of m n min(m, n).
  [[nodiscard]] ExecPolicy svd(std::uint64_t m, std::uint64_t n) const;
  [[nodiscard]] ExecPolicy qr(std::uint64_t m, std::uint64_t n) const;
  [[nodiscard]] ExecPolicy lq(std::uint64_t m, std::uint64_t n) const;
  [[nodiscard]] ExecPolicy eig(std::uint64_t n) const { return policy("eig", n); }
  [[nodiscard]] ExecPolicy eigh(std::uint64_t n) const { return policy("eigh", n); }
  [[nodiscard]] ExecPolicy solve(std::uint64_t n) const { return policy("solve", n); }
  /// The key is the cube root of m n k.
  [[nodiscard]] ExecPolicy gemm(std::uint64_t m, std::uint64_t n, std::uint64_t k) const;
  [[nodiscard]] ExecPolicy transpose(std::uint64_t elements) const { return policy("transpose", elements); }
  /// For any row of the table: parallel when `key` is at least its threshold.
  [[nodiscard]] ExecPolicy policy(std::string_view operation, std::uint64_t key) const;

 private:
  [[nodiscard]] ExecPolicy by_volume(std::string_view operation, std::uint64_t a, std::uint64_t b,
                                     std::uint64_t c) const;

  ThresholdTable thresholds_;
  std::uint32_t usable_cpus_;
};

[[nodiscard]] inline std::string to_string(ExecPolicy policy) { return std::string{name_of(policy)}; }
[[nodiscard]] inline std::string to_string(const PerformanceManager& manager) {
  return to_string(manager.thresholds());
}
template <>
inline constexpr bool has_to_string<ExecPolicy> = true;
template <>
inline constexpr bool has_to_string<PerformanceManager> = true;

}  // namespace cachelens
