#include "process/ledger.hpp"

#include <boost/test/unit_test.hpp>
#include <random>

using namespace cachelens;
using namespace std::chrono_literals;
using std::chrono::milliseconds;

namespace {

/// Records what the kernel would show, with children's time rounded down to 10 ms, and gives the gain.
std::int64_t gain_ms(Ledger& ledger, milliseconds own, milliseconds children = {}) {
  ledger.record({.child_user_ticks = static_cast<std::uint64_t>(children / 10ms)}, own);
  return ledger.settle().cpu / 1ms;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(ledger)

BOOST_AUTO_TEST_CASE(a_child_that_was_seen_adds_only_its_unseen_end) {
  Ledger parent;
  Ledger child;
  BOOST_TEST(gain_ms(child, 900ms) == 900);
  parent.deduct(child);
  BOOST_TEST(gain_ms(parent, 5ms, 1000ms) == 105);
}

BOOST_AUTO_TEST_CASE(a_debt_waits_for_a_parent_that_was_read_just_too_soon) {
  Ledger parent;
  Ledger child;
  gain_ms(child, 900ms);
  parent.deduct(child);
  BOOST_TEST(gain_ms(parent, 5ms) == 5);
  BOOST_TEST(gain_ms(parent, 5ms, 1000ms) == 100);
}

BOOST_AUTO_TEST_CASE(a_debt_for_a_child_that_nobody_waited_for_lapses) {
  Ledger parent;
  Ledger child;
  gain_ms(child, 9000ms);
  parent.deduct(child);
  gain_ms(parent, 1ms);
  gain_ms(parent, 2ms);
  BOOST_TEST(gain_ms(parent, 2ms, 1000ms) == 980);
}

BOOST_AUTO_TEST_CASE(debts_pass_up_through_generations_that_go_together) {
  Ledger parent;
  Ledger child;
  Ledger grandchild;
  gain_ms(grandchild, 500ms);
  gain_ms(child, 100ms);
  child.deduct(grandchild);
  parent.deduct(child);
  BOOST_TEST(gain_ms(parent, 0ms, 650ms) == 50);
}

BOOST_AUTO_TEST_CASE(the_long_life_of_a_stranger_is_no_gain) {
  Ledger parent;
  parent.disregard_next_reaping();
  BOOST_TEST(gain_ms(parent, 7ms, 3600s) == 7);
  BOOST_TEST(gain_ms(parent, 7ms, 3601s) == 1000);
}

BOOST_AUTO_TEST_CASE(rounding_does_not_build_up_over_many_children) {
  std::mt19937 random{1};
  Ledger parent;
  milliseconds truth{};
  std::int64_t counted = 0;
  for (int i = 0; i < 5000; ++i) {
    const milliseconds life{1 + random() % 12};
    Ledger child;
    counted += gain_ms(child, life - milliseconds{random() % 2});
    parent.deduct(child);
    counted += gain_ms(parent, 0ms, truth += life);
  }
  BOOST_TEST(std::abs(counted - truth.count()) <= 20);
}

BOOST_AUTO_TEST_CASE(system_time_that_comes_in_a_step_never_makes_user_time_fall) {
  UsageSplitter splitter;
  const Usage first = splitter.split({.cpu = 4ms, .system = 10ms});
  const Usage second = splitter.split({.cpu = 16ms});
  BOOST_TEST(first.user.count() == 0);
  BOOST_TEST((first.system + second.system).count() == 0.010, boost::test_tools::tolerance(1e-9));
  BOOST_TEST(second.user.count() == 0.010, boost::test_tools::tolerance(1e-9));
}

BOOST_AUTO_TEST_SUITE_END()
