#include "cachelens/units.hpp"

#include <boost/test/unit_test.hpp>

namespace cachelens {
namespace {

using namespace std::chrono_literals;

BOOST_AUTO_TEST_SUITE(units)

BOOST_AUTO_TEST_CASE(quantities_are_read_as_people_write_them) {
  for (const auto* text : {"2.5s", " 2500 MS ", "2500000us", "2500000µs", "2.5 Seconds"}) {
    BOOST_TEST((parse_duration(text).value() == 2500ms), text);
  }
  BOOST_TEST((parse_duration("5m").value() == 300s));
  BOOST_TEST(parse_duration("0").value().count() == 0);
  for (const auto* text : {"1.25M", "1280 k", "1.25MiB", "1310720", "1280KB"}) {
    BOOST_TEST(parse_bytes(text).value() == 1310720U, text);
  }
  BOOST_TEST(parse_share("0.7 %").value() == 0.007, boost::test_tools::tolerance(1e-12));
  BOOST_TEST(parse_share("100%").value() == 1);
}

BOOST_AUTO_TEST_CASE(nonsense_is_refused) {
  for (const auto* text : {"", "5", "-1s", "s", "nans", "infs", "1e30h", "1,5s", "5 parsecs", "0.1ns"}) {
    BOOST_TEST(!parse_duration(text), text);
  }
  for (const auto* text : {"", "K", "-4", "1.5", "1e30", "32Q"}) BOOST_TEST(!parse_bytes(text), text);
  for (const auto* text : {"", "5", "101%", "-1%", "nan"}) BOOST_TEST(!parse_share(text), text);
}

BOOST_AUTO_TEST_CASE(caches_change_only_where_named) {
  const CacheConfig expected{.l1d = {48 << 10, 12}, .l2 = {1280 << 10, 8}};
  BOOST_TEST((parse_caches(" L1D = 48k / 12, l2=1.25M,", {}).value() == expected));
  for (const auto* text : {"", "l4=1M/8", "l1d", "l1d=32K/0", "l1d=32K/7", "l1d=32K/8.5", "l1d=0/8",
                           "l2=64G/8", "l1d=32K/8,l1d=64K/8", "l1d=32K/4294967304", "l1d=32K/"}) {
    BOOST_TEST(!parse_caches(text, {}), text);
  }
}

BOOST_AUTO_TEST_CASE(quantities_print_briefly) {
  BOOST_TEST(format_bytes(48 << 10) == "48 KiB");
  BOOST_TEST(format_bytes(1280 << 10) == "1.25 MiB");
  BOOST_TEST(format_bytes(1000 << 10) == "1000 KiB");
  BOOST_TEST(format_bytes(64) == "64 B");
  BOOST_TEST(format_percent(0.12) == "12%");
  BOOST_TEST(format_percent(0.0012) == "0.12%");
  BOOST_TEST(format_percent(0) == "0%");
  BOOST_TEST(format_percent(1) == "100%");
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace
}  // namespace cachelens
