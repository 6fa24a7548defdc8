#include "counters/program.hpp"

#include <algorithm>

namespace cachelens {
namespace {

using Purpose = ProgramGroup::Purpose;

void add_software(Program& program, const std::vector<NamedEvent>& named) {
  ProgramGroup group{Purpose::software};
  for (const NamedEvent& event : named) {
    if (!event.is_software()) continue;
    group.events.push_back(event.attr);
    group.names.push_back(event.name);
  }
  if (!group.events.empty()) program.groups.push_back(std::move(group));
}

/// A generic event is counted on every kind of core; a raw code means something to one kind only.
void add_named(Program& program, const NamedEvent& event) {
  const bool generic = event.attr.type == PERF_TYPE_HARDWARE || event.attr.type == PERF_TYPE_HW_CACHE;
  ProgramGroup group{.purpose = Purpose::named, .events = {event.attr}, .names = {event.name}};
  for (std::size_t i = 0; i < program.plans.size(); ++i) {
    const CoreKind& core = program.plans[i].core;
    if (!generic && event.attr.type != core.pmu_type) continue;
    group.core = i;
    if (generic) group.events[0].config = core.generic_config(event.attr.config);
    program.groups.push_back(group);
  }
  if (!group.core) program.groups.push_back(group);
}

void add_figures(Program& program, std::size_t index) {
  const CorePlan& plan = program.plans[index];
  for (const RoleSet roles : plan.groups) {
    ProgramGroup group{.core = index, .roles = roles};
    for (const Role role : roles.list())
      group.events.push_back(plan.core.encode(*plan.core.design->find(role)));
    program.groups.push_back(std::move(group));
  }
}

/// Takes an event with a fixed counter, and on Intel one that no figure needs.
void add_residence(Program& program, std::size_t index) {
  const CoreKind& core = program.plans[index].core;
  const EventRow reference_cycles{.config = PERF_COUNT_HW_REF_CPU_CYCLES, .generic = true};
  perf_event_attr attr =
      core.encode(core.traits.vendor == Vendor::intel ? reference_cycles : *core.design->find(Role::cycles));
  attr.pinned = 1;
  program.groups.push_back({Purpose::residence, {attr}, index});
}

}  // namespace

bool Program::counts_on(const ProgramGroup& group, int cpu) const {
  if (cpu < 0 || !group.core) return true;
  const std::vector<int>& cpus = plans[*group.core].core.cpus;
  return cpus.empty() || std::binary_search(cpus.begin(), cpus.end(), cpu);
}

std::size_t Program::descriptors(int cpu) const {
  std::size_t count = 0;
  for (const ProgramGroup& group : groups) count += counts_on(group, cpu) ? group.events.size() : 0;
  return count;
}

Program make_program(std::vector<CorePlan> plans, const std::vector<NamedEvent>& named, bool user_only) {
  Program program{std::move(plans)};
  add_software(program, named);
  for (std::size_t i = 0; i < program.plans.size(); ++i) add_figures(program, i);
  for (const NamedEvent& event : named) {
    if (!event.is_software()) add_named(program, event);
  }
  for (std::size_t i = 0; program.plans.size() > 1 && i < program.plans.size(); ++i) {
    const auto on_this_kind = [&](const ProgramGroup& group) { return group.core == i; };
    if (std::any_of(program.groups.begin(), program.groups.end(), on_this_kind)) add_residence(program, i);
  }
  for (ProgramGroup& group : program.groups) {
    for (perf_event_attr& attr : group.events) {
      if (user_only) attr.exclude_kernel = attr.exclude_hv = 1;
    }
  }
  return program;
}

}  // namespace cachelens
