#pragma once

#include <optional>

#include "cachelens/snapshot.hpp"

namespace cachelens {

/// What the calling process costs; empty if /proc doesn't say.
[[nodiscard]] std::optional<AgentProcess> read_own_process();

}  // namespace cachelens
