#include <boost/test/unit_test.hpp>

#include "simulation.hpp"

namespace cachelens::simulated {
namespace {

using namespace std::chrono_literals;

BOOST_AUTO_TEST_SUITE(replay_parts)

BOOST_AUTO_TEST_CASE(a_watch_is_on_a_line_that_the_burst_has_finished_with) {
  const Burst burst = burst_of(stream(mib), 0);
  std::mt19937_64 random{1};
  for (int trial = 0; trial < 50; ++trial) {
    const WatchPlan plan = plan_watch(burst.accesses, random).value();
    BOOST_TEST(plan.waiting_lines == 375U);
    BOOST_TEST(plan.words[0].address < heap + 375 * 64);
    BOOST_TEST(plan.words[3].address % 64 == 56U);
    BOOST_TEST(plan.foreseen_traps() == 4U);
  }
  BOOST_TEST(!plan_watch(burst_of(stream(4 * kib), 0).accesses, random));
}

BOOST_AUTO_TEST_CASE(traps_tell_the_wait_and_how_sure_the_use_is) {
  const WatchPlan plan{{{{0x100, 1}, {0x110}, {0x120}, {0x130}}}, 7};
  const auto read = [&](const std::vector<Trap>& traps) { return read_traps(plan, traps, 900us, 10us); };
  const Trap foreseen{0x100, 5us};
  BOOST_TEST(read({foreseen, {0x100, 120us}}).value().nanoseconds == 100'000);
  BOOST_TEST((read({foreseen, {0x100, 120us}}).value().next_use == NextUse::sure));
  BOOST_TEST((read({foreseen, {0x120, 120us}}).value().next_use == NextUse::lucky));
  BOOST_TEST((read({foreseen, {0x120, 120us}, {0x130, 135us}}).value().next_use == NextUse::sure));
  BOOST_TEST((read({foreseen}).value().next_use == NextUse::unseen));
  BOOST_TEST(read({foreseen}).value().nanoseconds == 880'000);
  // The thread did not do what the burst said.
  BOOST_TEST(!read({}));
  BOOST_TEST(!read({{0x110, 5us}}));
}

BOOST_AUTO_TEST_CASE(only_falling_misses_in_small_bursts_are_put_down_to_a_cold_start) {
  const auto settled = [](const ColdStart::Misses& burst) {
    ColdStart start;
    for (int i = 0; i < 200; ++i) start.share(burst, 512);
    return start.share(burst, 512);
  };
  BOOST_TEST(settled({50, 50, 100}) == 0);
  BOOST_TEST(settled({600, 300, 900}) == 0);
  // Lines grow as time to the power 0.585, so misses go as lines to the power -0.71, over 4.5 times the
  // lines.
  BOOST_TEST(settled({100, 75, 150}) == 0.65F, boost::test_tools::tolerance(0.03F));
}

BOOST_AUTO_TEST_CASE(misses_cost_most_in_a_chain_and_least_in_a_stream) {
  const auto stall = [](const Loop& loop) {
    const BurstTally tally = Target{}.tally(burst_of(loop, 0));
    return tally.l2_stall * tally.counts.instructions / tally.counts.l2_misses;
  };
  Loop chain = probes(64 * mib);
  chain.chases = true;
  BOOST_TEST(stall(chain) > 4 * stall(probes(64 * mib)));
  BOOST_TEST(stall(probes(64 * mib)) > 2 * stall(stream(64 * mib)));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace
}  // namespace cachelens::simulated
