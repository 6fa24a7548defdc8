#pragma once

#include <cstdint>
#include <string>

#include "cachelens/result.hpp"
#include "report/report.hpp"

namespace cachelens {

/// Where `trace` looks for a threshold table unless it is given one.
inline constexpr const char* default_thresholds_path = "/etc/cachelens/thresholds.toml";

/// As typed; an empty string is a flag that was not given.
struct TraceOptions {
  std::string file;  ///< `-` for standard input
  std::string shape;
  std::string memory_format = "contiguous";
  std::uint32_t element_bytes = 4;
  std::string caches;
  std::string thresholds;
  std::string output;
  ReportFormat format = ReportFormat::text;
};

[[nodiscard]] Result<int> run_trace(const TraceOptions& options);

}  // namespace cachelens
