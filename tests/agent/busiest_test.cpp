#include "targets/busiest.hpp"

#include <boost/test/unit_test.hpp>
#include <random>

using namespace cachelens;

namespace {

constexpr Seconds period{8};

void add_ten(Busiest& busiest, double cores) {
  for (int i = 0; i < 10; ++i) busiest.add("old" + std::to_string(i), period * cores);
}

}  // namespace

BOOST_AUTO_TEST_SUITE(busiest)

BOOST_AUTO_TEST_CASE(near_equals_never_trade_seats) {
  std::mt19937 random{1};
  std::uniform_real_distribution<double> cores{0.08, 0.12};
  Busiest busiest;
  std::set<std::string> first;
  for (int round = 0; round < 1000; ++round) {
    for (int i = 0; i < 15; ++i) busiest.add(std::to_string(i), period * cores(random));
    busiest.rank(period);
    if (round == 0) first = busiest.seated();
    BOOST_TEST_REQUIRE(busiest.seated() == first);
  }
  BOOST_TEST(first.size() == 10U);
}

BOOST_AUTO_TEST_CASE(a_clearly_busier_program_gets_a_seat_at_once) {
  Busiest busiest;
  for (int round = 0; round < 100; ++round) {
    add_ten(busiest, 0.05);
    busiest.rank(period);
  }
  add_ten(busiest, 0.05);
  busiest.add("new", period);
  busiest.rank(period);
  BOOST_TEST(busiest.seated().contains("new"));
  BOOST_TEST(busiest.seated().size() == 10U);
}

BOOST_AUTO_TEST_CASE(a_program_that_pauses_keeps_its_seat) {
  Busiest busiest;
  add_ten(busiest, 0.5);
  busiest.rank(period);
  for (int round = 0; round < 100; ++round) {
    busiest.add("murmur", period * 0.01);
    busiest.rank(period);
  }
  BOOST_TEST(!busiest.seated().contains("murmur"));
}

BOOST_AUTO_TEST_SUITE_END()
