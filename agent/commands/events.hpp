#pragma once

#include <string>

#include "cachelens/result.hpp"
#include "report/report.hpp"

namespace cachelens {

struct EventsOptions {
  std::string cpu;  ///< a design's name or a CPU id; empty for this machine
  ReportFormat format = ReportFormat::text;
};

/// Prints what would be programmed on a CPU.
[[nodiscard]] Result<int> run_events(const EventsOptions& options);

}  // namespace cachelens
