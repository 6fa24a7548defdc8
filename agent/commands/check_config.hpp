#pragma once

#include <string>

#include "cachelens/result.hpp"

namespace cachelens {

struct CheckConfigOptions {
  std::string file;
};

/// Reads a configuration file and the keys and passwords that it names, without attaching or listening.
[[nodiscard]] Result<int> run_check_config(const CheckConfigOptions& options);

}  // namespace cachelens
