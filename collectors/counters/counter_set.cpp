#include "counters/counter_set.hpp"

#include <cerrno>

namespace cachelens {

Result<CounterSet> CounterSet::open(const Program& program, EventScope scope, DescriptorBudget& budget) {
  const std::size_t descriptors = program.descriptors(scope.cpu);
  if (descriptors > budget.left()) return fail(Error{"the budget of descriptors is used up", EMFILE});
  CounterSet set;
  budget.used += descriptors;
  set.lease_ = {&budget, GiveBack{descriptors}};
  for (std::size_t i = 0; i < program.groups.size(); ++i) {
    if (!program.counts_on(program.groups[i], scope.cpu)) continue;
    std::vector<perf_event_attr> events = program.groups[i].events;
    for (perf_event_attr& attr : events) attr.inherit = scope.cgroup < 0;
    auto group = PerfGroup::open(events, scope);
    if (!group) return fail(group.error());
    set.groups_.push_back({i, std::move(*group)});
  }
  return set;
}

std::chrono::nanoseconds CounterSet::collect(Tally& tally) {
  std::chrono::nanoseconds counted{};
  for (Group& group : groups_) {
    GroupReading& sum = tally.group(group.index);
    const auto before = sum.enabled;
    if (!group.events.collect(sum) || &group != &groups_.front()) continue;
    counted = sum.enabled - before;
    if (counted.count() == 0) break;  // nothing has run, so the other groups can't have changed
  }
  tally.add_counted(counted);
  return counted;
}

}  // namespace cachelens
