#pragma once

#include <string>

#include "cachelens/result.hpp"

namespace cachelens {

struct CalibrateOptions {
  std::string output;
  std::string openblas = "libopenblas.so.0";
  std::string duration = "50s";  ///< the most that all measurements together may take
};

[[nodiscard]] Result<int> run_calibrate(const CalibrateOptions& options);

}  // namespace cachelens
