#include "replay/follower.hpp"

#include <algorithm>
#include <thread>

#include "process/denial.hpp"
#include "replay/burst_memory.hpp"
#include "replay/thread_habits.hpp"

namespace cachelens {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t cores_per_target = 4;
constexpr std::uint32_t burst_instructions = 100'000;
constexpr auto longest_wait = 20ms;
constexpr std::uint32_t tries_for_a_hold = 8;

constexpr auto survey_time = 5ms;
constexpr std::uint32_t few_switches = 4;

// The parts of a hold that are kept back for ending it.
constexpr auto time_to_leave = 40us;
constexpr auto time_to_arm = 80us;
constexpr auto shortest_hold_for_watch = 300us;
/// A line touched more often than this is in constant use, and is taken to be used again at once.
constexpr std::uint32_t max_foreseen_traps = 64;

/// What the timers add to each context switch of the target.
constexpr auto cost_per_switch = 10us;

}  // namespace

KeptCore& TargetModel::core_of(pid_t thread, const CacheConfig& caches) {
  auto found =
      std::find_if(cores_.begin(), cores_.end(), [&](const auto& core) { return core.first == thread; });
  if (found == cores_.end()) {
    found = cores_.size() < cores_per_target
                ? cores_.emplace(cores_.end(), thread, std::make_unique<KeptCore>(caches))
                : cores_.begin();
  }
  found->first = thread;
  std::rotate(found, found + 1, cores_.end());
  return *cores_.back().second;
}

/// The steps of one attempt.
class Follower::Visit {
 public:
  Visit(Follower& follower, const PickedThread& thread, AddressSpace& space, TargetModel& model,
        Sampler sampler, ThreadHabits habits)
      : follower_{follower},
        thread_{thread},
        space_{space},
        model_{model},
        sampler_{std::move(sampler)},
        habits_{habits},
        wants_hold_{follower.options_.hold > 0us && follower.cpus_.may_hold(thread.stat)} {}

  Result<Attempt> run(Random& random) {
    const auto followed = sample_and_follow(random);
    attempt_.harm += follower_.timing_.sample_cost * (sampler_.timers() * periods_);
    if (!followed) return fail(followed.error());
    if (attempt_.lost.empty()) finish();
    attempt_.harm += cost_per_switch * sampler_.switches();
    return attempt_;
  }

 private:
  [[nodiscard]] const SampleHistory& history() const { return sampler_.history(); }

  /// All that happens after the hold.
  void finish() {
    // The thread gets its CPU back only when we sleep.
    std::optional<LineWatch::Outcome> watched;
    if (watch_) {
      watched = std::move(*watch_).finish(
          sampler_, *watch_limit_ + follower_.watch_costs_->trap * plan_->foreseen_traps(),
          follower_.watch_costs_->trap);
    } else if (attempt_.hold) {
      std::this_thread::sleep_for(follower_.options_.hold);
    }
    rehearse();
    attempt_.tally = tally(follower_.interpreter_.finish(), watched);
    model_.paces.learn(*attempt_.tally);
    if (model_.paces.differ_sharply() && history().switches() <= few_switches && sampler_.timers() > 1) {
      for (const std::uint64_t address : sampler_.survey(survey_time)) {
        attempt_.tally->later_regions.push_back(region_of(locate(address)));
        attempt_.harm += follower_.timing_.sample_cost;
      }
    }
  }

  CodeLocation locate(std::uint64_t address) {
    static const Mapping unmapped{.end = ~std::uint64_t{0}};
    if (!mapping_ || !mapping_->contains(address)) mapping_ = space_.mapping_at(address);
    return follower_.symbolizer_.locate(thread_.pid, mapping_ ? *mapping_ : unmapped, address);
  }

  /// All that happens on the thread's CPU.
  Result<> sample_and_follow(Random& random) {
    const auto thread_pointer = space_.thread_pointer(thread_.stat.pid);
    std::optional<CpuVisit> visit;
    if (wants_hold_) visit.emplace(follower_.cpus_, thread_.stat.last_cpu);
    if (auto sampled = sampler_.await(Clock::now() + longest_wait); !sampled) return sampled;

    periods_ = sampler_.periods();
    const auto& sample = history().latest();
    if (sample && !sample->is_64_bit) return fail(Error{"replay follows only 64-bit x86 programs", ENOTSUP});
    if (!sample || sample->pid != thread_.pid) {
      attempt_.lost = "not_running";
      return {};
    }

    if (periods_ > habits_.most_periods()) {
      attempt_.lost = "in_kernel";
      return {};
    }
    const bool held = visit && is_held(*visit);
    model_.failed_holds = held ? 0 : model_.failed_holds + 1;
    if (!held) {
      sampler_.stop();
      visit.reset();
      if (wants_hold_ && model_.failed_holds % tries_for_a_hold != 0) {
        attempt_.lost = "no_hold";
        return {};
      }
    }

    x86::Registers registers = sample->registers;
    registers.fs_base = thread_pointer;
    if (!held) {
      follow(registers, nullptr, Clock::now() + 400us);
      return {};
    }
    hold_and_follow(registers, sample->time, random);
    return {};
  }

  /// Whether the thread has run no instruction since its sample.
  bool is_held(const CpuVisit& visit) {
    const auto delay = history().preempted_after();
    if (!delay || !visit.arrived()) return false;
    // It creeps up again, so that one freak is forgotten.
    follower_.quickest_switch_ =
        std::min({follower_.quickest_switch_ + 200ns, *delay, Clock::duration{50us}});
    // At normal priority the kernel may let the thread run on a little first; only a prompt switch rules it
    // out.
    return *delay < (visit.is_real_time() ? 100us : 3 * follower_.quickest_switch_);
  }

  void hold_and_follow(const x86::Registers& registers, Clock::time_point began, Random& random) {
    const ReplayOptions& options = follower_.options_;
    if (follower_.watch_costs_ && options.hold >= shortest_hold_for_watch && !space_.is_traced()) {
      watch_limit_ = model_.watching.limit(options.caches, *follower_.watch_costs_);
    }
    follow(registers, &sampler_, began + options.hold - time_to_leave - (watch_limit_ ? time_to_arm : 0us));
    if (watch_limit_) plan_ = plan_watch(follower_.interpreter_.accesses(), random);
    const bool still = sampler_.thread_is_still();
    sampler_.stop();
    if (plan_ && still && plan_->foreseen_traps() <= max_foreseen_traps) {
      if (auto watch = LineWatch::arm(thread_.stat.pid, *plan_, sampler_)) watch_ = std::move(*watch);
    }
    attempt_.hold = Clock::now() - began;
  }

  void follow(const x86::Registers& registers, const Sampler* hold, Clock::time_point deadline) {
    constexpr std::uint32_t longest_slice = 1024;
    constexpr std::uint32_t least_slice = 48;
    constexpr std::uint32_t instructions_worth_a_page = 40;

    x86::Interpreter& interpreter = follower_.interpreter_;
    // A slice that has begun gets its pages, so that the burst ends in good order.
    interpreter.start(registers, memory_.emplace(space_, follower_.clock_, hold, deadline + 15us));
    auto now = Clock::now();
    auto half_time = now + (deadline - now) / 2;
    std::uint32_t next_checkpoint = 0;
    for (bool running = true; running && now < deadline && interpreter.executed() < burst_instructions;
         now = Clock::now()) {
      const std::uint32_t executed = interpreter.executed();
      const std::uint32_t stretch = std::max(least_slice, executed / 14);
      if (executed >= next_checkpoint) {
        note_registers();
        next_checkpoint = executed + stretch;
      }
      // A loop that touches a new page at each step may well not need their contents to go on.
      if (now > half_time && executed < memory_->data_pages() * instructions_worth_a_page) {
        if (!interpreter.is_steered_by_data()) memory_->stop_reading_data();
        half_time = deadline;
      }
      running = interpreter.run(std::min(stretch, longest_slice));
    }
  }

  /// A large program would spend all its holds on decoding, and never get far enough for that to end.
  void rehearse() {
    constexpr std::uint32_t much_decoding = 100;
    x86::Interpreter& interpreter = follower_.interpreter_;
    if (!attempt_.hold || interpreter.decoded() < much_decoding) return;
    const auto deadline = Clock::now() + follower_.options_.hold;
    if (!interpreter.rehearse()) return;
    memory_->rehearse_until(deadline);
    space_.forget_presence();
    while (Clock::now() < deadline && interpreter.run(1024)) {
    }
  }

  void note_registers() {
    LoopPace::Values values;
    for (unsigned index = 0; index < values.size(); ++index)
      values[index] = follower_.interpreter_.general(index);
    follower_.pace_.add(follower_.interpreter_.executed(), values);
  }

  BurstTally tally(const Burst& burst, const std::optional<LineWatch::Outcome>& watched) {
    BurstTally tally =
        follower_.tallier_.tally(burst, model_.core_of(thread_.stat.pid, follower_.options_.caches),
                                 [this](std::uint64_t address) { return locate(address); });
    const TimerRecord& sample = *history().latest();
    tally.sampled = locate(sample.registers.ip);
    tally.held = attempt_.hold.has_value();
    if (const auto& earlier = history().earlier();
        earlier && tally.executed == burst.executed && runs(burst, earlier->registers.ip)) {
      tally.measured_pace = follower_.pace_.between(*earlier, sample, follower_.timing_.sample_cost);
    }
    follower_.pace_.clear();
    if (plan_) tally.watch = watch_result(burst, watched);
    model_.watching.learn(
        tally, !burst.steps.empty() && burst.instructions[burst.steps[0].first_instruction].repeats);
    return tally;
  }

  static bool runs(const Burst& burst, std::uint64_t address) {
    return std::any_of(burst.instructions.begin(), burst.instructions.end(),
                       [&](const Instruction& i) { return i.address == address; });
  }

  std::optional<WatchResult> watch_result(const Burst& burst,
                                          const std::optional<LineWatch::Outcome>& watched) {
    if (plan_->foreseen_traps() > max_foreseen_traps)
      return WatchResult{static_cast<float>(plan_->waiting_lines), 0, NextUse::sure};
    if (!watched) return std::nullopt;
    const WatchCosts& costs = *follower_.watch_costs_;
    // Armed registers slow ordinary code by up to this much.
    constexpr double least_slowed = 0.1;
    const double slowed = model_.watching.time_lost(costs);
    // The kernel's copies and context switches are slower too.
    const double in_kernel = 1 - habits_.user_share();
    attempt_.harm += costs.trap * watched->traps.size() +
                     watched->thread_time * std::max({slowed, in_kernel / 2, least_slowed});
    // A string instruction traps once for each element, not as often as was foreseen.
    if (burst.instructions[plan_->instruction].repeats) return std::nullopt;
    auto result = read_traps(*plan_, watched->traps, watched->thread_time, costs.trap);
    if (result) result->nanoseconds *= static_cast<float>(1 - slowed);
    return result;
  }

  Follower& follower_;
  const PickedThread& thread_;
  AddressSpace& space_;
  TargetModel& model_;
  Sampler sampler_;
  ThreadHabits habits_;
  bool wants_hold_;
  const Mapping* mapping_ = nullptr;  ///< of the code last located
  std::uint32_t periods_ = 0;
  std::optional<BurstMemory> memory_;
  std::optional<std::chrono::nanoseconds> watch_limit_;
  std::optional<WatchPlan> plan_;
  std::optional<LineWatch> watch_;
  Attempt attempt_;
};

Follower::Follower(const ReplayOptions& options, const UsableCpus& cpus)
    : options_{options}, cpus_{cpus}, timing_{HostTiming::measure()}, tallier_{options.caches, timing_.core} {
  if (const auto costs = LineWatch::measure_costs(); costs && options.caches.line_bytes == 64)
    watch_costs_ = *costs;
}

Result<Attempt> Follower::attempt(const PickedThread& thread, AddressSpace& space, TargetModel& model,
                                  Random& random) {
  const ThreadHabits habits{thread.stat, read_turns(thread.pid, thread.stat.pid).value_or(0),
                            age_of(thread.stat)};
  if (habits.switches_too_often()) {
    return fail(
        Error{"replay leaves alone a thread that switches over 100,000 times a second, which any "
              "sampling would slow",
              ENOTSUP});
  }
  const auto delay = habits.sample_delay(random);
  auto sampler = Sampler::open(thread.stat.pid, delay);
  if (!sampler) return fail(explain_denial(sampler.error(), Privileged::user_events, thread.pid));
  return Visit{*this, thread, space, model, std::move(*sampler), habits}.run(random);
}

}  // namespace cachelens
