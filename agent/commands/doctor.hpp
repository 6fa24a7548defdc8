#pragma once

#include "cachelens/result.hpp"
#include "report/report.hpp"

namespace cachelens {

struct DoctorOptions {
  ReportFormat format = ReportFormat::text;  ///< or json
};

/// Says what this host can measure, what it can't, and what fixes each. Gives 1 if it has no source of
/// ratios.
[[nodiscard]] Result<int> run_doctor(const DoctorOptions& options);

}  // namespace cachelens
