#include <boost/test/unit_test.hpp>
#include <map>
#include <random>

#include "cachelens/miss_curve.hpp"
#include "cachelens/reuse_stack.hpp"
#include "cachelens/stride_tracker.hpp"

namespace cachelens {
namespace {

/// Lines from the oldest to the newest. Returns the stack distance, if the line was there.
std::optional<std::size_t> naive_touch(std::vector<std::uint64_t>& stack, std::uint64_t line) {
  std::optional<std::size_t> distance;
  if (const auto at = std::find(stack.rbegin(), stack.rend(), line); at != stack.rend()) {
    distance = at - stack.rbegin();
    stack.erase(std::next(at).base());
  }
  stack.push_back(line);
  return distance;
}

/// Repeats, runs, near jumps and far ones.
std::vector<std::uint64_t> mixed_lines(unsigned seed, std::size_t count, std::uint64_t span) {
  std::mt19937_64 random{seed};
  const std::uint64_t base = random() >> 7;
  std::vector<std::uint64_t> lines;
  for (std::uint64_t at = 0; lines.size() < count; lines.push_back(base + at)) {
    const std::array moves{at, at + 1, random() % 16, random() % 16 * 64, random() % 100, random()};
    at = moves[random() % moves.size()] % span;
  }
  return lines;
}

BOOST_AUTO_TEST_SUITE(simulator)

BOOST_AUTO_TEST_CASE(both_caches_equal_a_naive_lru) {
  unsigned seed = 0;
  for (const CacheGeometry geometry : {CacheGeometry{32 << 10, 8},
                                       {48 << 10, 12},
                                       {1280 << 10, 20},
                                       {4096, 1},
                                       {2048, 32},
                                       {7 * 3 * 64, 3},
                                       {64, 1}}) {
    LruCache cache{geometry, 64};
    LineUseCache use_cache{geometry, 64};
    const std::uint64_t lines = geometry.bytes / 64;
    std::vector<std::vector<std::uint64_t>> sets(lines / geometry.ways);
    std::size_t wrong = 0;
    std::size_t evictions = 0;
    for (const std::uint64_t line : mixed_lines(++seed, 20'000 + lines * 4, lines * 3)) {
      auto& set = sets[line % sets.size()];
      const bool hit = naive_touch(set, line).has_value();
      std::uint64_t evicted = no_line;
      if (set.size() > geometry.ways) {
        evicted = set.front();
        set.erase(set.begin());
        ++evictions;
      }
      const auto plain = cache.touch(line);
      const auto used = use_cache.touch(line, 0, 1);
      if (plain.hit != hit || plain.evicted != evicted || used.hit != hit || used.evicted.line != evicted)
        ++wrong;
    }
    BOOST_TEST(wrong == 0U);
    BOOST_TEST(evictions > 100U);
  }
}

BOOST_AUTO_TEST_CASE(an_evicted_line_tells_its_bytes_and_who_filled_it) {
  for (const std::uint32_t line_bytes : {32U, 64U, 128U}) {
    LineUseCache cache{{2 * line_bytes, 2}, line_bytes};
    cache.touch(1, 0, 8, 41);
    cache.touch(2, 0, line_bytes, 42);
    cache.touch(1, 4, 8, 43);
    BOOST_TEST(cache.bytes_used(cache.touch(3, 0, 1).evicted) == line_bytes);
    const LineUse first = cache.touch(4, 0, 1).evicted;
    BOOST_TEST(first.tag == 41U);
    BOOST_TEST(cache.bytes_used(first) == 12U);
    BOOST_TEST(cache.contains(4));
    cache.clear();
    BOOST_TEST(!cache.contains(4));
  }
}

BOOST_AUTO_TEST_CASE(stack_distances_equal_a_naive_stack_through_growth_renumbering_and_clearing) {
  ReuseStack stack;
  // Lines 7 apart mostly share their slots, and lines 1,000 apart never do.
  for (const auto& [span, spacing] :
       {std::pair{40U, 1U}, {3000U, 1U}, {2000U, 7U}, {1500U, 1000U}, {400U, 1U}}) {
    stack.clear();
    std::vector<std::uint64_t> naive;
    std::size_t wrong = 0;
    for (const std::uint64_t number : mixed_lines(7, 60'000, span)) {
      const std::uint64_t line = number * spacing;
      stack.prefetch(line, line, line);
      if (stack.touch(line) != naive_touch(naive, line).value_or(ReuseStack::first_touch)) ++wrong;
    }
    BOOST_TEST(wrong == 0U);
    BOOST_TEST(stack.distinct_lines() == naive.size());
    BOOST_TEST(stack.lines_oldest_first() == naive);
  }
}

BOOST_AUTO_TEST_CASE(a_distance_falls_at_the_first_size_that_holds_it) {
  BOOST_TEST(curve_bytes(0) == 1024U);
  BOOST_TEST(curve_bytes(curve_points - 1) == std::uint64_t{4} << 30);
  for (std::size_t point = 0; point < curve_points; ++point) {
    const auto lines = static_cast<std::uint32_t>(curve_bytes(point) / 64);
    BOOST_TEST(curve_bucket(lines - 1, 64) == point);
    BOOST_TEST(curve_bucket(lines, 64) == point + 1);
  }
  BOOST_TEST(curve_bucket(0, 64) == 0U);
  BOOST_TEST(curve_bucket(ReuseStack::first_touch, 64) == curve_points);
}

BOOST_AUTO_TEST_CASE(the_working_set_leaves_first_touches_aside) {
  const std::vector<double> reuses{900, 0, 90, 0, 10, 0};
  const auto curve = miss_ratio_curve(reuses, 2000);
  BOOST_TEST(curve.size() == 5U);
  BOOST_TEST(curve.back().miss_ratio == 0.5);
  BOOST_TEST(working_set_bytes(curve, 0.5).value() == curve_bytes(2));
  BOOST_TEST(!working_set_bytes(curve, 0));
  BOOST_TEST(!working_set_bytes(curve, 1));
}

BOOST_AUTO_TEST_CASE(an_instructions_steps_give_its_pattern) {
  const auto classify = [](auto address_of) {
    StrideTracker tracker;
    for (std::uint64_t i = 0; i < 1000; ++i) tracker.record(address_of(i));
    const StrideClass found = tracker.classify(8);
    return std::string{name_of(found.pattern)} + " " + std::to_string(found.stride);
  };
  std::mt19937_64 random{1};
  BOOST_TEST(classify([](auto i) { return i % 50 * 8; }) == "sequential 8");
  BOOST_TEST(classify([](auto i) { return 80'000 - i * 8; }) == "sequential -8");
  BOOST_TEST(classify([](auto i) { return i % 10 * 4096 + i / 10 * 8; }) == "strided 4096");
  BOOST_TEST(classify([](auto i) { return i / 100 * 8; }) == "broadcast 0");
  BOOST_TEST(classify([&](auto) { return random(); }) == "random 0");
  BOOST_TEST(classify([&](auto i) { return i < 300 ? random() : i * 64; }) == "strided 64");
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace
}  // namespace cachelens
