#pragma once

#include "config/settings.hpp"

namespace cachelens {

struct ServeOptions {
  SettingFlags settings;
};

/// Serves metrics until SIGTERM or SIGINT. SIGHUP reloads the configuration.
[[nodiscard]] Result<int> run_serve(const ServeOptions& options);

}  // namespace cachelens
