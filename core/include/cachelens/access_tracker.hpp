#pragma once

#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cachelens/access_sample.hpp"
#include "cachelens/lru_cache.hpp"
#include "cachelens/printable.hpp"
#include "cachelens/stride_tracker.hpp"
#include "cachelens/tensor_layout.hpp"

namespace cachelens {

enum class LayoutChange : std::uint8_t {
  keep,
  convert,    ///< to another memory format
  transpose,  ///< store the axis that is walked innermost
  pack,       ///< copy the elements that are used into an array of their own
  reorder     ///< no layout suits this order of accesses
};
template <>
inline constexpr auto enum_names<LayoutChange> =
    std::array{"keep", "convert", "transpose", "pack", "reorder"};

struct LayoutRecommendation {
  LayoutChange change = LayoutChange::keep;
  MemoryFormat format = MemoryFormat::contiguous;  ///< after the change
  std::optional<double> misses_saved;              ///< as a share, simulated on a sample of the accesses
  std::string message;

  bool operator==(const LayoutRecommendation&) const = default;
};

struct AccessStatistics {
  std::uint64_t total_accesses = 0;
  std::uint64_t cache_hits = 0;
  std::uint64_t cache_misses = 0;
  /// Of the distance in elements, either way, between successive accesses. Empty before the second.
  std::optional<double> mean_stride;
  std::optional<double> stride_variance;
  std::optional<std::int64_t> commonest_stride;  ///< signed, in elements, of those longer than 1
  std::optional<Pattern> dominant_pattern;
  EnumMap<Pattern, double> pattern_shares;
  std::optional<LayoutRecommendation> recommendation;  ///< from 100 accesses on

  bool operator==(const AccessStatistics&) const = default;
};

/// Follows the accesses to one tensor through an LRU cache, in a megabyte or so however many there are.
///
/// A tracker that was set up with impossible values records nothing: `status` and `record_access` say why.
/// Each `with_` function gives a tracker that has recorded nothing.
class AccessTracker {
 public:
  explicit AccessTracker(Shape shape, MemoryFormat memory_format = MemoryFormat::contiguous,
                         std::uint32_t element_bytes = 4, const CacheConfig& caches = {});

  [[nodiscard]] AccessTracker with_cache_line_size(std::uint32_t bytes) const;
  [[nodiscard]] AccessTracker with_cache(CacheGeometry geometry) const;
  [[nodiscard]] const Result<>& status() const { return status_; }

  /// `linear_index` is the element's position in memory, counted in elements from the first.
  Result<> record_access(std::uint64_t linear_index) {
    if (linear_index >= layout_.elements()) [[unlikely]] {
      return refuse(linear_index);
    }
    const auto distance = static_cast<double>(std::abs(steps_.record(linear_index)));
    if (accesses_ < 2) [[unlikely]] {
      first_distance_ = distance;
    }
    distance_sum_ += distance - first_distance_;
    distance_squares_ += (distance - first_distance_) * (distance - first_distance_);
    const bool missed = misses(cache_, linear_index);
    ++accesses_;
    misses_ += missed ? 1 : 0;
    sample_.offer(linear_index, missed);
    return {};
  }

  /// Takes a few milliseconds when it simulates another layout.
  [[nodiscard]] AccessStatistics statistics() const;
  /// Empty before the first access.
  [[nodiscard]] std::optional<double> cache_hit_rate() const;
  [[nodiscard]] std::uint64_t elements() const { return layout_.elements(); }

  friend std::string to_string(const AccessTracker& tracker);

 private:
  /// An element that straddles lines misses at most once.
  bool misses(LruCache& cache, std::uint64_t position) const {
    const std::uint64_t address = position * element_bytes_;
    const std::uint64_t last = (address + element_bytes_ - 1) >> line_shift_;
    bool missed = false;
    for (std::uint64_t line = address >> line_shift_; line <= last; ++line) missed |= !cache.touch(line).hit;
    return missed;
  }

  [[nodiscard]] Result<> refuse(std::uint64_t linear_index) const;
  [[nodiscard]] LayoutRecommendation recommend(const AccessStatistics& statistics) const;
  [[nodiscard]] LayoutRecommendation recommend_innermost(const TensorLayout::Axis& walked) const;
  template <typename Move>
  [[nodiscard]] double misses_saved(Move new_position) const;

  Shape shape_;
  MemoryFormat format_;
  std::uint32_t element_bytes_;
  CacheConfig caches_;
  Result<> status_;
  TensorLayout layout_;
  int line_shift_ = 0;
  LruCache cache_{{}, 1};

  WalkTracker steps_;
  std::uint64_t accesses_ = 0;
  std::uint64_t misses_ = 0;
  /// The sums are of differences from the first distance, so that a steady stride loses no precision.
  double first_distance_ = 0;
  double distance_sum_ = 0;
  double distance_squares_ = 0;
  AccessSample sample_;
};

[[nodiscard]] std::string to_string(const AccessStatistics& statistics);
[[nodiscard]] inline std::string to_string(const LayoutRecommendation& layout) { return layout.message; }
template <>
inline constexpr bool has_to_string<AccessStatistics> = true;
template <>
inline constexpr bool has_to_string<LayoutRecommendation> = true;
template <>
inline constexpr bool has_to_string<AccessTracker> = true;

}  // namespace cachelens
