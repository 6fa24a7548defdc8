#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "cachelens/result.hpp"
#include "cachelens/snapshot.hpp"

namespace cachelens {

inline constexpr int report_format_version = 1;
/// Room for the largest report that the agent can write: 1,000 targets of 30 functions.
inline constexpr std::size_t max_report_bytes = 128 << 20;
inline constexpr std::size_t max_report_values = 5'000'000;
inline constexpr std::size_t max_report_list = 10'000;  ///< targets, or functions of one
inline constexpr int max_report_depth = 32;

[[nodiscard]] std::string json_report(const Snapshot& snapshot);

/// Reads what a comparison needs: the host, and the estimates of targets and functions. They land in
/// `replay`, each with its own source. Keys that this version doesn't know are ignored.
[[nodiscard]] Result<Snapshot> parse_report(std::string_view json);

}  // namespace cachelens
