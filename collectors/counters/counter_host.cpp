#include "counters/counter_host.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "process/denial.hpp"

namespace cachelens {
namespace {

constexpr std::chrono::minutes regrow_after{10};

std::optional<Error> kernel_mode_denial() {
  perf_event_attr attr{};
  attr.type = PERF_TYPE_SOFTWARE;
  attr.config = PERF_COUNT_SW_DUMMY;
  const auto event = PerfEvent::open(attr, {});
  if (event || !is_denial(event.error())) return std::nullopt;
  return explain_denial(event.error(), Privileged::kernel_events, ::getpid());
}

}  // namespace

Result<> check_event_names(const std::vector<std::string>& names) {
  if (names.empty()) return {};
  return encode_events(names, read_machine()).map([](const auto&) {});
}

Result<std::shared_ptr<CounterHost>> CounterHost::create(const CounterOptions& options,
                                                         const Machine& machine) {
  auto named = encode_events(options.events, machine);
  if (!named) return fail(named.error());
  auto host = std::make_shared<CounterHost>();
  host->has_pmu_ = machine.has_pmu;
  host->wants_hardware_ = options.hardware;
  host->shared_.budget.limit = options.max_descriptors;
  const bool hardware = machine.has_pmu && options.hardware;
  if (hardware || !named->empty()) host->kernel_denial_ = kernel_mode_denial();
  host->at_start_ = hardware ? check_and_plan(machine) : CheckedPlans{blank_plans(machine)};
  for (NamedEvent& event : *named) host->admit(std::move(event));
  host->set_plans(host->at_start_.plans);
  return host;
}

void CounterHost::admit(NamedEvent event) {
  if (kernel_denial_ && event.happens_only_in_kernel()) {
    at_start_.dropped.push_back(
        {event.name, "denied", "it happens only in the kernel: " + kernel_denial_->message});
    return;
  }
  const Program trial = make_program(at_start_.plans, {event}, kernel_denial_.has_value());
  for (const ProgramGroup& group : trial.groups) {
    if (group.names.empty()) continue;
    if (const auto opened = PerfGroup::open(group.events, {}); !opened) {
      const bool lacks_pmu = !has_pmu_ && !event.is_software() && !is_denial(opened.error());
      at_start_.dropped.push_back({event.name, std::string{refusal_reason(opened.error())},
                                   lacks_pmu
                                       ? "this machine has no PMU"
                                       : explain_denial(opened.error(), Privileged::user_events).message});
      return;
    }
  }
  named_.push_back(std::move(event));
}

void CounterHost::set_plans(std::vector<CorePlan> plans) {
  program_ = std::make_shared<Program>(make_program(std::move(plans), named_, kernel_denial_.has_value()));
}

void CounterHost::relieve(const std::vector<StarvedGroup>& starved, Clock::time_point now) {
  for (const auto& [group, hopeless] : starved) {
    if (group->purpose != ProgramGroup::Purpose::figures) continue;
    // A group that runs on this thread is only waiting for its turn, which more groups would put off.
    if (!hopeless && group_runs(program_->plans[*group->core].core, group->roles)) continue;
    set_plans(plan_smaller(program_->plans, *group->core, group->roles));
    shrunk_ = now;
    return;
  }
}

void CounterHost::regrow(Clock::time_point now) {
  if (!shrunk_ || now - *shrunk_ < regrow_after) return;
  set_plans(at_start_.plans);
  shrunk_.reset();
}

std::optional<Outage> CounterHost::outage() const {
  if (!has_pmu_) return Outage{"no_pmu", "this machine has no hardware performance counters (no PMU)"};
  if (!wants_hardware_) return Outage{"disabled", "hardware counters are turned off"};
  if (!program_->plans.front().recipes.empty()) return std::nullopt;
  const DroppedEvent first = dropped().front();
  return Outage{first.reason == "denied" ? "denied" : "unusable_pmu",
                fmt::format("no hardware event can be counted; {}: {}", first.event, first.detail)};
}

std::vector<DroppedEvent> CounterHost::dropped() const {
  std::vector<DroppedEvent> all = at_start_.dropped;
  for (DroppedEvent& lost : lost_measures(at_start_.plans, program_->plans)) all.push_back(std::move(lost));
  return all;
}

CountByReason CounterHost::dropped_events() const {
  CountByReason counts;
  for (const DroppedEvent& event : dropped()) ++counts[event.reason];
  return counts;
}

std::vector<std::string> CounterHost::notes() const {
  std::map<std::string, std::vector<std::string>> by_detail;
  for (const DroppedEvent& event : dropped()) by_detail[event.detail].push_back(event.event);
  std::vector<std::string> notes;
  notes.reserve(by_detail.size() + 1);
  for (const auto& [detail, events] : by_detail) {
    notes.push_back(fmt::format("not counting {}: {}", fmt::join(events, ", "), detail));
  }
  if (kernel_denial_ && !program_->groups.empty()) {
    notes.push_back("events are counted in user mode only: " + kernel_denial_->message);
  }
  return notes;
}

CountByReason CounterHost::attach_failures() const { return shared_.attach_failures; }

bool CounterHost::counts_anything() const { return !program_->groups.empty() || shrunk_.has_value(); }

}  // namespace cachelens
