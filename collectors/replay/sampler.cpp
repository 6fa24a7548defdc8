#include "replay/sampler.hpp"

#include <sys/ioctl.h>

#include <algorithm>
#include <thread>

namespace cachelens {
namespace {

constexpr std::size_t ring_pages = 8;
/// The timers tax every context switch, so a thread that does little else is let go.
constexpr std::uint32_t max_switches = 1500;

}  // namespace

void SampleHistory::add(const ReplayRecord& record) {
  preempted_after_.reset();
  const auto* timer = std::get_if<TimerRecord>(&record);
  if (timer) {
    earlier_ = last_was_sample_ ? latest_ : std::nullopt;
    latest_ = *timer;
    ++samples_;
  } else if (const auto* change = std::get_if<SwitchRecord>(&record)) {
    if (last_was_sample_ && change->preempted) preempted_after_ = change->time - latest_->time;
    ++switches_;
  }
  last_was_sample_ = timer != nullptr;
}

Result<Sampler> Sampler::open(pid_t thread, std::chrono::microseconds delay) {
  auto leader = PerfEvent::open(timer_attributes(delay, true), {.thread = thread});
  if (!leader) return fail(leader.error());
  auto ring = Ring::map(*leader, ring_pages);
  if (!ring) return fail(ring.error());
  if (delay < 2 * lead) return Sampler{std::move(*leader), std::nullopt, std::move(*ring), delay};
  auto early = PerfEvent::open(timer_attributes(delay - lead, false), {.thread = thread}, &*leader);
  if (!early) return fail(early.error());
  if (const auto joined = early->control(PERF_EVENT_IOC_SET_OUTPUT, leader->descriptor()); !joined) {
    return fail(joined.error());
  }
  return Sampler{std::move(*leader), std::move(*early), std::move(*ring), delay};
}

Result<> Sampler::await(Clock::time_point deadline) {
  if (auto enabled = leader_.control(PERF_EVENT_IOC_ENABLE); !enabled) return enabled;
  // A ring that is half full wakes us too.
  for (Wakeup wakeup = Wakeup::records; wakeup == Wakeup::records;) {
    wakeup = wait_for_records(leader_, deadline - Clock::now());
    drain();
    if (history_.preempted_after() || history_.samples() > 1 || history_.switches() > max_switches) break;
  }
  return {};
}

std::uint32_t Sampler::periods() const {
  std::array<std::uint64_t, 1> nanoseconds{};
  if (!leader_.read(nanoseconds)) return 1;
  // A thread that isn't held runs on until we wake, and gives two more samples in each period.
  const auto all = static_cast<std::uint32_t>(nanoseconds[0] / period_.count());
  return all - std::min(all, std::max(history_.samples() / timers(), 1U) - 1);
}

void Sampler::stop() {
  // If this fails, closing the event a moment later has the same effect.
  (void)leader_.control(PERF_EVENT_IOC_DISABLE);
  while (ring_.take()) {
  }
}

std::vector<std::uint64_t> Sampler::survey(Clock::duration duration) {
  std::vector<std::uint64_t> addresses;
  if (!leader_.control(PERF_EVENT_IOC_ENABLE)) return addresses;
  std::this_thread::sleep_for(duration);
  (void)leader_.control(PERF_EVENT_IOC_DISABLE);
  while (const auto record = ring_.take()) {
    const ReplayRecord parsed = parse_record(*record);
    if (const auto* timer = std::get_if<TimerRecord>(&parsed)) addresses.push_back(timer->registers.ip);
    if (std::holds_alternative<SwitchRecord>(parsed)) ++surveyed_switches_;
  }
  return addresses;
}

void Sampler::drain() {
  while (const auto record = ring_.take()) history_.add(parse_record(*record));
}

}  // namespace cachelens
