#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "cachelens/cache_config.hpp"
#include "cachelens/printable.hpp"
#include "cachelens/result.hpp"

namespace cachelens {

/// How many times over `bytes` would fill a cache, whose size must be known.
[[nodiscard]] inline double cache_pressure(double bytes, CacheGeometry cache) {
  return bytes / static_cast<double>(cache.bytes);
}

[[nodiscard]] inline double cache_utilization(double bytes, CacheGeometry cache) {
  return std::min(1.0, cache_pressure(bytes, cache));
}

/// The elements of each of `arrays` to work on at a time so that all stay in L2: a power of two from 64
/// to 16,384.
[[nodiscard]] Result<std::uint32_t> best_block_elements(const CacheConfig& config, std::uint64_t arrays,
                                                        std::uint64_t element_bytes);

/// How many separate stretches of memory each hold a twentieth or more of `addresses`, which are a sample
/// of those that missed. They are a live program's buffers.
[[nodiscard]] std::uint32_t count_hot_regions(std::vector<std::uint64_t> addresses);

struct Buffer {
  std::uint64_t elements = 0;
  std::uint32_t element_bytes = 4;
};

/// How a set of buffers fits the caches.
struct CacheStats {
  std::uint64_t buffer_memory_bytes = 0;
  std::uint64_t num_parameters = 0;  ///< the number of buffers
  std::uint64_t total_elements = 0;
  CacheConfig cache_config;
  double estimated_l1_utilization = 0;
  double estimated_l2_utilization = 0;

  [[nodiscard]] static Result<CacheStats> of(std::span<const Buffer> buffers, const CacheConfig& config = {});
  /// For a live program, whose elements are taken to have 8 bytes. The sizes of L1D and L2 must be known.
  [[nodiscard]] static CacheStats of_working_set(std::uint64_t bytes, std::uint64_t hot_regions,
                                                 const CacheConfig& config);

  /// Utilization without its cap of 1.
  [[nodiscard]] double l1_pressure() const;
  [[nodiscard]] double l2_pressure() const;
  /// One sentence for each thing to change, or one that says that there is none.
  [[nodiscard]] std::vector<std::string> optimization_suggestions() const;

  bool operator==(const CacheStats&) const = default;
};

[[nodiscard]] std::string to_string(const CacheStats& stats);
template <>
inline constexpr bool has_to_string<CacheStats> = true;
[[nodiscard]] std::string to_string(const CacheConfig& config);
template <>
inline constexpr bool has_to_string<CacheConfig> = true;

}  // namespace cachelens
