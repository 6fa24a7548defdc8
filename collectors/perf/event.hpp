#pragma once

#include <linux/perf_event.h>
#include <sys/types.h>

#include <cstdint>
#include <span>

#include "cachelens/result.hpp"
#include "kernel/descriptor.hpp"

namespace cachelens {

/// Whose work an event sees: a thread, or a cgroup given by its directory descriptor.
struct EventScope {
  pid_t thread = 0;  ///< 0 is the caller
  int cgroup = -1;
  int cpu = -1;  ///< -1 is any
};

/// The owner of one perf event.
class PerfEvent {
 public:
  [[nodiscard]] static Result<PerfEvent> open(perf_event_attr attr, EventScope scope,
                                              const PerfEvent* leader = nullptr);

  /// One of the PERF_EVENT_IOC_ requests.
  [[nodiscard]] Result<> control(unsigned long request, unsigned long argument = 0) const;
  /// Fills `words` as the event's `read_format` says, and gives the part that was filled.
  [[nodiscard]] Result<std::span<std::uint64_t>> read(std::span<std::uint64_t> words) const;
  [[nodiscard]] int descriptor() const { return descriptor_.get(); }

 private:
  explicit PerfEvent(Descriptor descriptor) : descriptor_{std::move(descriptor)} {}

  Descriptor descriptor_;
};

}  // namespace cachelens
