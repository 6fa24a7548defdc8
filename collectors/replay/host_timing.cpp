#include "replay/host_timing.hpp"

#include <algorithm>
#include <array>

#include "replay/sampler.hpp"

namespace cachelens {
namespace {

using namespace std::chrono_literals;

constexpr int rounds = 1000;

/// The best of several tries, in nanoseconds a round.
template <typename Round>
float time_rounds(Round round) {
  Clock::duration best = 1s;
  for (int trial = 0; trial < 5; ++trial) {
    const auto started = Clock::now();
    for (int i = 0; i < rounds; ++i) round();
    best = std::min(best, Clock::now() - started);
  }
  return std::chrono::duration<float, std::nano>{best}.count() / rounds;
}

CoreSpeed measure_core() {
  // A multiplication takes three cycles on every x86-64 server core; no-ops go as fast as it can issue.
  constexpr float multiply_cycles = 3;
  std::uint64_t value = 3;
  const float cycle = time_rounds([&] {
#pragma GCC unroll 16
                        for (int i = 0; i < 16; ++i) {
                          value *= value;
                          asm volatile("" : "+r"(value));
                        }
                      }) /
                      (16 * multiply_cycles);
  const float issue = time_rounds([] { asm volatile(".rept 126\nnop\n.endr"); }) / 128;
  return {std::clamp(cycle, 0.15F, 1.0F), std::clamp(cycle / issue, 2.0F, 8.0F)};
}

/// A thread that does nothing but read the clock sees each sample as a gap.
std::optional<Clock::duration> measure_sample_cost() {
  constexpr auto period = 150us;
  constexpr std::size_t samples = 9;
  perf_event_attr attr = timer_attributes(period, false);
  const auto event = PerfEvent::open(attr, {});
  if (!event) return std::nullopt;
  std::array<Clock::duration, samples> gaps{};
  for (auto& longest : gaps) {
    for (auto before = Clock::now(), end = before + period; before < end;) {
      const auto now = Clock::now();
      longest = std::max(longest, now - std::exchange(before, now));
    }
  }
  std::sort(gaps.begin(), gaps.end());
  return std::min<Clock::duration>(gaps[samples / 2], Sampler::lead / 3);
}

}  // namespace

HostTiming HostTiming::measure() {
  HostTiming timing{.core = measure_core()};
  timing.sample_cost = measure_sample_cost().value_or(timing.sample_cost);
  return timing;
}

}  // namespace cachelens
