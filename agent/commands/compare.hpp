#pragma once

#include <string>

#include "cachelens/result.hpp"

namespace cachelens {

struct CompareOptions {
  std::string before;
  std::string after;
  bool fail_on_regression = false;
};

/// Reports that can't be read or compared are a wrong call, so that an exit status of 1 means a regression.
[[nodiscard]] Result<int> run_compare(const CompareOptions& options);

}  // namespace cachelens
