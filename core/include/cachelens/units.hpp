#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

#include "cachelens/cache_config.hpp"
#include "cachelens/result.hpp"

// Quantities as people write and read them.
namespace cachelens {

/// `500us`, `100ms`, `2.5s`, `5m`, `1h`, or `0`.
[[nodiscard]] Result<std::chrono::nanoseconds> parse_duration(std::string_view text);
/// `4096`, `32K`, `1.25M`, `2GiB`; the multiples are binary.
[[nodiscard]] Result<std::uint64_t> parse_bytes(std::string_view text);
/// `0.7%` or `0.007`, from 0 to 1.
[[nodiscard]] Result<double> parse_share(std::string_view text);
/// `base`, changed as in `l1d=32K/8,l2=1M/8,llc=32M/16`.
[[nodiscard]] Result<CacheConfig> parse_caches(std::string_view text, CacheConfig base);
/// Refuses a line size that is no power of two, or a cache that is no whole number of sets.
[[nodiscard]] Result<> check_geometry(CacheGeometry geometry, std::uint32_t line_bytes);
/// Likewise for the L1D and the L2 that are simulated.
[[nodiscard]] Result<> check_caches(const CacheConfig& config);

/// `48 KiB`, `1.25 MiB`.
[[nodiscard]] std::string format_bytes(double bytes);
/// `12%`, `1.2%`, `0.12%`.
[[nodiscard]] std::string format_percent(double ratio);

}  // namespace cachelens
