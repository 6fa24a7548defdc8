#include "counters/named_events.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>

#include "kernel/text.hpp"
#include "perf/group.hpp"

// After the kernel's header, whose include guard keeps libpfm4's older copy of it out.
#define __PERFMON_PERF_EVENT_H__
#include <perfmon/pfmlib_perf_event.h>

namespace cachelens {
namespace {

constexpr std::size_t max_name_bytes = 256;

/// libpfm4 doesn't recognize the newest CPUs, so their events are found here.
std::optional<perf_event_attr> from_table(std::string_view name, const Machine& machine) {
  for (const CoreKind& core : machine.cores) {
    for (const EventRow& row : core.design->events) {
      if (!row.generic && row.placement != Placement::uncore && same_name(name, row.name))
        return core.encode(row);
    }
  }
  return std::nullopt;
}

Result<perf_event_attr> from_libpfm(const std::string& name) {
  static const int initialized = pfm_initialize();
  perf_event_attr attr{};
  pfm_perf_encode_arg_t request{.attr = &attr, .size = sizeof request};
  const std::string spelling = same_name(name.substr(0, 2), "0x") ? "r" + name.substr(2) : name;
  const int status =
      initialized != PFM_SUCCESS
          ? initialized
          : pfm_get_os_event_encoding(spelling.c_str(), PFM_PLM0 | PFM_PLM3, PFM_OS_PERF_EVENT, &request);
  if (status != PFM_SUCCESS) {
    return fail(
        Error{fmt::format("unknown event '{}' ({}): give a software event such as page-faults, a raw code "
                          "such as r81d0, or this CPU's name for an event in libpfm4 or `cachelens events`",
                          name, pfm_strerror(status)),
              EINVAL});
  }
  attr.exclude_guest = 0;  // the guests of a virtual machine monitor are its work
  return attr;
}

}  // namespace

bool NamedEvent::is_software() const {
  return attr.type == PERF_TYPE_SOFTWARE || attr.type == PERF_TYPE_TRACEPOINT;
}

bool NamedEvent::happens_only_in_kernel() const {
  if (attr.exclude_user || attr.type == PERF_TYPE_TRACEPOINT) return true;
  return attr.type == PERF_TYPE_SOFTWARE &&
         (attr.config == PERF_COUNT_SW_CONTEXT_SWITCHES || attr.config == PERF_COUNT_SW_CPU_MIGRATIONS ||
          attr.config == PERF_COUNT_SW_CGROUP_SWITCHES);
}

Result<std::vector<NamedEvent>> encode_events(const std::vector<std::string>& names, const Machine& machine) {
  constexpr std::string_view separators = ", \t\r\n";
  std::vector<NamedEvent> events;
  for (std::string_view list : names) {
    if (list.find_first_not_of(separators) == std::string_view::npos)
      return fail(Error{"an event's name is empty", EINVAL});
    for (std::string name; !(name = take_word(list, separators)).empty();) {
      if (std::any_of(events.begin(), events.end(),
                      [&](const NamedEvent& event) { return event.name == name; }))
        continue;
      if (name.size() > max_name_bytes || events.size() == PerfGroup::max_events) {
        return fail(Error{fmt::format("at most {} events can be named, in up to {} bytes each",
                                      PerfGroup::max_events, max_name_bytes),
                          EINVAL});
      }
      const auto listed = from_table(name, machine);
      const auto attr = listed ? *listed : from_libpfm(name);
      if (!attr) return fail(attr.error());
      events.push_back({name, *attr});
    }
  }
  return events;
}

}  // namespace cachelens
