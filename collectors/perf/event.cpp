#include "perf/event.hpp"

#include <cerrno>

#include "kernel/system_calls.hpp"

namespace cachelens {

Result<PerfEvent> PerfEvent::open(perf_event_attr attr, EventScope scope, const PerfEvent* leader) {
  attr.size = sizeof attr;
  const bool by_cgroup = scope.cgroup >= 0;
  Descriptor event{system_calls().perf_event_open(
      &attr, by_cgroup ? scope.cgroup : scope.thread, scope.cpu, leader ? leader->descriptor() : -1,
      PERF_FLAG_FD_CLOEXEC | (by_cgroup ? PERF_FLAG_PID_CGROUP : 0))};
  if (!event) return fail_errno("perf_event_open", errno);
  return PerfEvent{std::move(event)};
}

Result<> PerfEvent::control(unsigned long request, unsigned long argument) const {
  if (system_calls().ioctl(descriptor(), request, argument) < 0) {
    return fail_errno("cannot control a perf event", errno);
  }
  return {};
}

Result<std::span<std::uint64_t>> PerfEvent::read(std::span<std::uint64_t> words) const {
  const ssize_t bytes = system_calls().read(descriptor(), words.data(), words.size_bytes());
  if (bytes < 0) return fail_errno("cannot read a perf event", errno);
  return words.first(bytes / sizeof(std::uint64_t));
}

}  // namespace cachelens
