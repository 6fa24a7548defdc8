#pragma once

#include <map>
#include <string>

#include "cachelens/snapshot.hpp"

namespace cachelens {

/// What one target's counters saw between two reads.
struct CounterInterval {
  std::map<std::string, double> events;  ///< those that the user named, scaled
  std::optional<Seconds> counted;        ///< CPU time with counters on it; empty when none are open
  Seconds used{};                        ///< CPU time by the kernel's own account
};

}  // namespace cachelens
