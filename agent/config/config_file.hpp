#pragma once

#include <string>
#include <string_view>

#include "config/settings.hpp"

// The TOML file. Each error names the file, the line and the key.
namespace cachelens {

/// Changes `settings` as `text` says. `path` is for messages and relative paths, and isn't opened.
[[nodiscard]] Result<> parse_config(std::string_view text, const std::string& path, Settings& settings);

[[nodiscard]] Result<> read_config_file(const std::string& path, Settings& settings);

}  // namespace cachelens
