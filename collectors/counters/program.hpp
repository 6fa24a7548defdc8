#pragma once

#include <optional>
#include <string>
#include <vector>

#include "counters/named_events.hpp"
#include "counters/planner.hpp"

namespace cachelens {

struct ProgramGroup {
  enum class Purpose : std::uint8_t {
    figures,    ///< `roles`, in their order
    software,   ///< `names`
    named,      ///< one of `names`, on a counter
    residence,  ///< pinned, so that its running time is the time spent on its kind of core
  };

  Purpose purpose = Purpose::figures;
  std::vector<perf_event_attr> events;
  std::optional<std::size_t> core;  ///< index of the only kind of core that counts it
  RoleSet roles;
  std::vector<std::string> names;
};

/// All that is opened on each thread, or on each CPU for a cgroup.
struct Program {
  std::vector<CorePlan> plans;
  std::vector<ProgramGroup> groups;

  /// Whether a group can count on this CPU; -1 is any.
  [[nodiscard]] bool counts_on(const ProgramGroup& group, int cpu) const;
  [[nodiscard]] std::size_t descriptors(int cpu = -1) const;
};

/// With `user_only`, every event leaves the kernel out.
[[nodiscard]] Program make_program(std::vector<CorePlan> plans, const std::vector<NamedEvent>& named,
                                   bool user_only);

}  // namespace cachelens
