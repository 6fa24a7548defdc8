#include "counters/tally.hpp"

#include <utility>

namespace cachelens {
namespace {

using Purpose = ProgramGroup::Purpose;

GroupCounts by_role(RoleSet roles, const ScaledCounts& scaled) {
  GroupCounts group{.roles = roles, .observed = scaled.observed};
  auto value = scaled.values.begin();
  for (const Role role : roles.list()) group.counts[role] = *value++;
  return group;
}

}  // namespace

Tally::Tally(std::shared_ptr<const Program> program)
    : program_{std::move(program)}, groups_(program_->groups.size()) {}

std::optional<std::chrono::nanoseconds> Tally::residence(std::optional<std::size_t> core) const {
  for (std::size_t i = 0; i < groups_.size(); ++i) {
    const ProgramGroup& group = program_->groups[i];
    if (group.purpose == Purpose::residence && group.core == core) return groups_[i].reading.running;
  }
  return std::nullopt;
}

void Tally::drain(CounterInterval& interval) {
  std::vector<std::vector<GroupCounts>> by_core(program_->plans.size());
  for (std::size_t i = 0; i < groups_.size(); ++i) {
    const ProgramGroup& group = program_->groups[i];
    GroupReading& reading = groups_[i].reading;
    if (group.purpose == Purpose::software) {
      reading.values.resize(group.names.size());
      for (std::size_t n = 0; opened_ && n < group.names.size(); ++n) {
        interval.events[group.names[n]] += static_cast<double>(reading.values[n]);
      }
    } else if (const auto scaled = groups_[i].scaler.scale(reading, residence(group.core))) {
      if (group.purpose == Purpose::figures) by_core[*group.core].push_back(by_role(group.roles, *scaled));
      if (group.purpose == Purpose::named) interval.events[group.names[0]] += scaled->values[0];
    }
  }
  for (std::size_t i = 0; i < by_core.size(); ++i) {
    const CorePlan& plan = program_->plans[i];
    accumulate(interval.hardware, evaluate(plan.recipes, plan.core.traits, by_core[i]));
  }
  for (Group& group : groups_) group.reading = {};
  interval.counted = interval.counted.value_or(Seconds{}) + std::exchange(counted_, {});
}

std::vector<StarvedGroup> Tally::starved() const {
  std::vector<StarvedGroup> waiting;
  for (std::size_t i = 0; i < groups_.size(); ++i) {
    if (groups_[i].scaler.starved()) waiting.push_back({&program_->groups[i], groups_[i].scaler.hopeless()});
  }
  return waiting;
}

}  // namespace cachelens
