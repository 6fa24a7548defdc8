#include <boost/test/unit_test.hpp>

#include "replay/loop_pace.hpp"
#include "replay/sampler.hpp"
#include "replay/thread_habits.hpp"
#include "replay/watch_policy.hpp"

namespace cachelens {
namespace {

using namespace std::chrono_literals;

/// A loop that adds 2 to register 0 for each instruction, under an outer one that counts in register 1.
std::optional<float> pace_after(std::uint64_t moved, std::uint64_t outer_moved, Clock::duration gap) {
  constexpr std::uint64_t start = 1 << 24;
  LoopPace pace;
  for (std::uint32_t executed = 0; executed < 1000; executed += 100)
    pace.add(executed, {start + 2 * executed, 7});
  TimerRecord earlier;
  TimerRecord later{.time = earlier.time + gap};
  earlier.registers.general = {start - moved, 7 - outer_moved};
  later.registers.general = {start, 7};
  return pace.between(earlier, later, Sampler::lead - 50us);
}

BOOST_AUTO_TEST_SUITE(pace_and_watch_policy)

BOOST_AUTO_TEST_CASE(a_counter_gives_the_pace_without_the_cost_of_the_sample) {
  BOOST_TEST(pace_after(400'000, 0, Sampler::lead).value() == 0.25F);
  BOOST_TEST(!pace_after(400'000, 1, Sampler::lead));
  BOOST_TEST(!pace_after(400'000, 0, 2 * Sampler::lead));
  BOOST_TEST(!pace_after(0, 0, Sampler::lead));
}

BOOST_AUTO_TEST_CASE(lines_are_watched_only_where_it_tells_something_and_harms_little) {
  const auto limit = [](float l2_misses, bool copying) {
    WatchPolicy policy;
    const BurstTally tally{.counts = {.instructions = 4000, .accesses = 1000, .l2_misses = l2_misses},
                           .far = l2_misses};
    for (int burst = 0; burst < 20; ++burst) policy.learn(tally, copying);
    return policy.limit({}, {.trap = 10us, .copy_slowdown = 40});
  };
  BOOST_TEST((limit(500, false).value() < limit(100, false).value()));
  BOOST_TEST((limit(3, false).value() <= 20ms));
  BOOST_TEST(!limit(1, false));
  BOOST_TEST(!limit(500, true));
}

BOOST_AUTO_TEST_CASE(sampling_suits_a_threads_habits) {
  const auto habits = [](std::uint64_t user_ticks, std::uint64_t system_ticks, std::uint64_t turns) {
    TaskStat stat;
    stat.user_ticks = user_ticks;
    stat.system_ticks = system_ticks;
    return ThreadHabits{stat, turns, 10s};
  };
  std::mt19937_64 random{1};
  const auto computing = habits(990, 10, 500);
  BOOST_TEST((computing.sample_delay(random) >= 2 * Sampler::lead));
  BOOST_TEST(computing.most_periods() == 2U);
  for (const auto& serving : {habits(100, 900, 500), habits(20, 5, 200'000)}) {
    BOOST_TEST((serving.sample_delay(random) < 100us));
    BOOST_TEST(serving.most_periods() >= 24U);
    BOOST_TEST(!serving.switches_too_often());
  }
  BOOST_TEST(habits(500, 500, 1'100'000).switches_too_often());
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace
}  // namespace cachelens
