#pragma once

#include <linux/perf_event.h>

#include <string>
#include <vector>

#include "cachelens/result.hpp"
#include "counters/machine.hpp"

namespace cachelens {

/// An event that the user asked for.
struct NamedEvent {
  std::string name;
  perf_event_attr attr{};

  /// Whether it needs no counter, and so is never multiplexed.
  [[nodiscard]] bool is_software() const;
  /// Whether it would read 0 with the kernel left out.
  [[nodiscard]] bool happens_only_in_kernel() const;
};

/// Encodes each name once; a name may be a list with commas. Names are looked up in this CPU's table,
/// and then by libpfm4.
[[nodiscard]] Result<std::vector<NamedEvent>> encode_events(const std::vector<std::string>& names,
                                                            const Machine& machine);

}  // namespace cachelens
