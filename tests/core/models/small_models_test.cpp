#include <boost/test/unit_test.hpp>
#include <sstream>

#include "cachelens/cache_stats.hpp"
#include "cachelens/memory_access_profile.hpp"
#include "cachelens/vectorization_analyzer.hpp"

namespace cachelens {
namespace {

CacheStats stats_of(std::uint64_t bytes, const CacheConfig& config = {}) {
  return CacheStats::of(std::vector<Buffer>{{bytes / 8, 4}, {bytes / 8, 4}}, config).value();
}

std::string suggestions(const CacheStats& stats) {
  return fmt::to_string(fmt::join(stats.optimization_suggestions(), "\n"));
}

BOOST_AUTO_TEST_SUITE(cache_stats)

BOOST_AUTO_TEST_CASE(utilization_is_capped_and_pressure_is_not) {
  const CacheStats half = stats_of(16 << 10);
  BOOST_TEST(half.buffer_memory_bytes == 16384U);
  BOOST_TEST(half.num_parameters == 2U);
  BOOST_TEST(half.total_elements == 4096U);
  BOOST_TEST(half.estimated_l1_utilization == 0.5);
  BOOST_TEST(half.estimated_l2_utilization == 0.0625);
  BOOST_TEST(stats_of(64 << 10).estimated_l1_utilization == 1);
  BOOST_TEST(stats_of(64 << 10).l1_pressure() == 2);
  BOOST_TEST(stats_of(1 << 20).l2_pressure() == 4);
  BOOST_TEST(fmt::to_string(half.cache_config) ==
             "l1d 32 KiB/8, l2 256 KiB/8, llc 8 MiB/16, 64-byte lines, blocks of 1024, prefetch 4 ahead");
}

BOOST_AUTO_TEST_CASE(the_best_block_is_a_bounded_power_of_two) {
  BOOST_TEST(best_block_elements({}, 3, 8).value() == 8192U);
  BOOST_TEST(best_block_elements({}, 4, 8).value() == 8192U);
  BOOST_TEST(best_block_elements({}, 5, 8).value() == 4096U);
  BOOST_TEST(best_block_elements({}, 1, 4).value() == 16384U);
  BOOST_TEST(best_block_elements({}, 1'000'000, 8).value() == 64U);
  BOOST_TEST(!best_block_elements({}, 0, 8));
}

BOOST_AUTO_TEST_CASE(suggestions_start_at_their_thresholds) {
  BOOST_TEST(suggestions(stats_of(26208)) == "Nothing to change: 25.6 KiB fills 80% of L1D.");
  BOOST_TEST(
      suggestions(stats_of(26216)).starts_with("The working set of 25.6 KiB is 0.8 times the 32 KiB L1D."));
  BOOST_TEST(stats_of(235928).optimization_suggestions().size() == 1U);
  BOOST_TEST(stats_of(235936).optimization_suggestions().at(1).find("256 KiB L2") != std::string::npos);
  BOOST_TEST(stats_of(235936).optimization_suggestions().at(1).find("try 16384 elements") !=
             std::string::npos);
  BOOST_TEST(suggestions(stats_of(64, {.block_elements = 8192})).starts_with("Nothing"));
  BOOST_TEST(suggestions(stats_of(64, {.block_elements = 8193})).ends_with("Try 8192."));
  BOOST_TEST(suggestions(stats_of(64, {.prefetch = false})).starts_with("Prefetching is off"));
  BOOST_TEST(suggestions(CacheStats::of({}).value()).starts_with("Nothing"));
}

BOOST_AUTO_TEST_CASE(impossible_buffers_and_caches_are_refused) {
  BOOST_TEST(!CacheStats::of(std::vector<Buffer>{{1, 0}}));
  BOOST_TEST(!CacheStats::of(std::vector<Buffer>{{1ULL << 60, 8}, {1ULL << 60, 8}}));
  BOOST_TEST(!CacheStats::of({}, {.l2 = {}}));
}

BOOST_AUTO_TEST_CASE(hot_regions_are_far_apart_and_not_rare) {
  std::vector<std::uint64_t> addresses{1ULL << 40};
  for (std::uint64_t i = 0; i < 300; ++i) addresses.push_back((i % 3 << 24) + i * 64);
  BOOST_TEST(count_hot_regions(addresses) == 3U);
  BOOST_TEST(count_hot_regions({}) == 0U);
}

BOOST_AUTO_TEST_SUITE_END()

BOOST_AUTO_TEST_SUITE(memory_access_profile)

BOOST_AUTO_TEST_CASE(holds_fractions_and_prints_on_one_line) {
  std::ostringstream out;
  out << MemoryAccessProfile::create(1, 0, 0.25).value();
  BOOST_TEST(out.str() == "coalesced 100%, set conflicts 0%, line utilization 25%");
  BOOST_TEST(!MemoryAccessProfile::create(1.1, 0, 0));
  BOOST_TEST(!MemoryAccessProfile::create(0, NAN, 0));
  BOOST_TEST(MemoryAccessProfile::of(AccessCounts{}) == MemoryAccessProfile{});
}

BOOST_AUTO_TEST_CASE(gives_the_bottleneck_unless_it_hangs_on_the_unmeasured) {
  const auto of = [](const MemoryAccessProfile& profile, const InstructionMix& mix) {
    const auto bottleneck = profile.bottleneck(mix);
    return bottleneck ? name_of(*bottleneck) : "unknown";
  };
  const MemoryAccessProfile stream{1, 0, 1};
  const MemoryAccessProfile probes{0, 0, 0.125};
  BOOST_TEST(of(stream, {0, 0}) == "compute");
  BOOST_TEST(of(stream, {0.015, 0.015}) == "balanced");
  BOOST_TEST(of(stream, {0.03, 0.03}) == "memory_bandwidth");
  BOOST_TEST(of({1, 0, 0.25}, {0.1, 0.1}) == "memory_bandwidth");
  BOOST_TEST(of(probes, {0.03, 0.03}) == "memory_latency");
  BOOST_TEST(of(stream, {0.03, std::nullopt}) == "unknown");
  BOOST_TEST(of(probes, {0.2, std::nullopt}) == "memory_latency");
  BOOST_TEST(of({}, {0.001, 0.001}) == "compute");
  BOOST_TEST(of({}, {0.03, 0.03}) == "unknown");
}

BOOST_AUTO_TEST_SUITE_END()

BOOST_AUTO_TEST_SUITE(vectorization_analyzer)

BOOST_AUTO_TEST_CASE(known_operations) {
  const auto of = [](std::uint64_t vector_ops, std::uint64_t scalar_ops) {
    return VectorizationAnalyzer::analyze_operation(1000, 8, vector_ops, scalar_ops).value();
  };
  BOOST_TEST(of(120, 40) == (VectorizationAnalysis{125, 0.75, 1, 0.78125, false}));
  BOOST_TEST(of(125, 0) == (VectorizationAnalysis{125, 1, 1, 1, false}));
  BOOST_TEST(of(0, 1000) == (VectorizationAnalysis{125, 0, std::nullopt, 0.125, true}));
  BOOST_TEST(!of(140, 60).flagged);
  BOOST_TEST(of(139, 61).flagged);
  BOOST_TEST(
      VectorizationAnalyzer::analyze_operation(UINT64_MAX, 8, 1ULL << 61, 0).value().ideal_vector_ops ==
      1ULL << 61);
}

BOOST_AUTO_TEST_CASE(impossible_operations_are_refused) {
  BOOST_TEST(!VectorizationAnalyzer::analyze_operation(1000, 0, 120, 40));
  BOOST_TEST(!VectorizationAnalyzer::analyze_operation(1000, 8, 0, 1001));
  BOOST_TEST(!VectorizationAnalyzer::analyze_operation(1000, 8, 120, 10));
  BOOST_TEST(!VectorizationAnalyzer::analyze_operation(0, 8, 0, 0));
}

BOOST_AUTO_TEST_CASE(a_live_mix_is_measured_against_the_widest_vectors) {
  BOOST_TEST(VectorizationAnalyzer::analyze_mix({{100, 0, 100, 0}}, 512).value() ==
             (VectorizationAnalysis{63, 0.5, 0.5, 0.3125, true}));
  BOOST_TEST(VectorizationAnalyzer::analyze_mix({{0, 0, 1, 0}}, 256).value().efficiency == 1);
  BOOST_TEST(!VectorizationAnalyzer::analyze_mix({}, 256));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace
}  // namespace cachelens
