#pragma once

#include <cstddef>
#include <limits>
#include <map>
#include <string>

#include "cachelens/snapshot.hpp"
#include "metrics/function_roster.hpp"

namespace cachelens {

inline constexpr std::size_t max_label_bytes = 160;

/// Writes successive snapshots in Prometheus's text format. All that it remembers between them is which
/// functions it has shown.
class ScrapeWriter {
 public:
  /// `max_series` bounds the per-target series; the host's few dozen are always there.
  [[nodiscard]] std::string write(const Snapshot& snapshot,
                                  std::size_t max_series = std::numeric_limits<std::size_t>::max());

 private:
  std::map<std::string, FunctionRoster> rosters_;
};

}  // namespace cachelens
