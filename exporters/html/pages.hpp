#pragma once

#include <string>

#include "cachelens/snapshot.hpp"

namespace cachelens {

[[nodiscard]] std::string html_report(const Snapshot& snapshot);

/// What the agent is doing, and why any figure is missing. A `stale` snapshot is announced as such.
[[nodiscard]] std::string status_page(const Snapshot& snapshot, bool stale);

}  // namespace cachelens
