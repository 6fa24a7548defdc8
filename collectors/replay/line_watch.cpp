#include "replay/line_watch.hpp"

#include <sys/ioctl.h>

#include <algorithm>
#include <thread>

namespace cachelens {
namespace {

constexpr std::size_t trials = 7;

template <typename Work>
Clock::duration median_time(Work work) {
  std::array<Clock::duration, trials> times{};
  for (auto& time : times) {
    const auto started = Clock::now();
    work();
    time = Clock::now() - started;
  }
  std::sort(times.begin(), times.end());
  return times[trials / 2];
}

void copy_by_string_instruction() {
#ifdef __x86_64__
  alignas(64) static thread_local std::array<std::array<char, 8192>, 2> buffers;
  const char* from = buffers[0].data();
  char* to = buffers[1].data();
  std::size_t bytes = buffers[0].size();
  asm volatile("rep movsb" : "+S"(from), "+D"(to), "+c"(bytes) : : "memory");
#endif
}

}  // namespace

Result<WatchCosts> LineWatch::measure_costs() {
  const Seconds free_copy = median_time(copy_by_string_instruction);
  alignas(8) volatile std::uint64_t word = 0;
  perf_event_attr attr = trap_attributes(reinterpret_cast<std::uintptr_t>(&word));
  attr.disabled = 0;
  const auto event = PerfEvent::open(attr, {});
  if (!event) return fail(event.error());
  const WatchCosts costs{median_time([&] { word = 1; }),
                         std::max(1.0, median_time(copy_by_string_instruction) / free_copy)};
  // Some hypervisors accept debug registers and never trap.
  std::array<std::uint64_t, 2> reading{};
  if (!event->read(reading) || reading[0] != trials) return fail("the debug registers don't trap");
  return costs;
}

Result<LineWatch> LineWatch::arm(pid_t thread, const WatchPlan& plan, const Sampler& sampler) {
  LineWatch watch;
  for (const WatchedWord& word : plan.words) {
    perf_event_attr attr = trap_attributes(word.address);
    // The ring counts the traps of all four together.
    attr.wakeup_events = plan.foreseen_traps() + 1;
    auto event = PerfEvent::open(attr, {.thread = thread});
    if (!event) return fail(event.error());
    const auto armed = event->control(PERF_EVENT_IOC_SET_OUTPUT, sampler.event().descriptor()).and_then([&] {
      return event->control(PERF_EVENT_IOC_REFRESH, word.foreseen_traps + 1);
    });
    if (!armed) return fail(armed.error());
    watch.words_.push_back(std::move(*event));
  }
  return watch;
}

LineWatch::Outcome LineWatch::finish(Sampler& sampler, std::chrono::nanoseconds limit,
                                     std::chrono::nanoseconds trap_cost) && {
  // The first trap that was not foreseen wakes us. A little longer shows if the use is of more
  // words.
  if (wait_for_records(sampler.event(), limit) != Wakeup::timeout) std::this_thread::sleep_for(2 * trap_cost);
  Outcome outcome;
  std::array<std::uint64_t, 2> reading{};
  if (words_.front().read(reading)) outcome.thread_time = std::chrono::nanoseconds{reading[1]};
  words_.clear();
  while (const auto record = sampler.ring().take()) {
    const ReplayRecord parsed = parse_record(*record);
    if (const auto* trap = std::get_if<Trap>(&parsed)) outcome.traps.push_back(*trap);
  }
  return outcome;
}

}  // namespace cachelens
