#include "cachelens/performance_manager.hpp"

#include <boost/test/unit_test.hpp>

#include "support/temp_directory.hpp"

namespace cachelens {
namespace {

constexpr auto parallel = ExecPolicy::parallel;
constexpr auto sequential = ExecPolicy::sequential;

PerformanceManager with_gemm(Threshold threshold, std::uint32_t cpus = 8) {
  ThresholdTable table;
  table.set("gemm", threshold);
  return PerformanceManager{table, cpus};
}

BOOST_AUTO_TEST_SUITE(performance_manager)

BOOST_AUTO_TEST_CASE(presets) {
  BOOST_TEST(
      to_string(ThresholdTable::preset(16)) ==
      "eig 256, eigh 256, gemm 192, lq 512, qr 384, solve 768, svd 384, trace 4194304, transpose 65536");
  BOOST_TEST(to_string(ThresholdTable::preset(17)) ==
             "eig never, eigh never, gemm 768, lq never, qr never, solve never, svd never, trace 4194304, "
             "transpose 262144");
}

BOOST_AUTO_TEST_CASE(each_operation_turns_parallel_at_its_threshold) {
  const PerformanceManager manager{ThresholdTable::laptop()};
  for (const std::uint64_t less : {0U, 1U}) {
    const ExecPolicy expected = less == 0 ? parallel : sequential;
    BOOST_TEST(manager.svd(384, 384 - less) == expected);
    BOOST_TEST(manager.svd(1536 - less, 192) == expected);
    BOOST_TEST(manager.qr(192, 1536 - less) == expected);
    BOOST_TEST(manager.lq(512 - less, 512) == expected);
    BOOST_TEST(manager.eig(256 - less) == expected);
    BOOST_TEST(manager.eigh(256 - less) == expected);
    BOOST_TEST(manager.solve(768 - less) == expected);
    BOOST_TEST(manager.gemm(192, 192, 192 - less) == expected);
    BOOST_TEST(manager.transpose(65536 - less) == expected);
  }
}

BOOST_AUTO_TEST_CASE(cubes_are_compared_exactly) {
  BOOST_TEST(with_gemm(10U).gemm(4, 5, 50) == parallel);
  BOOST_TEST(with_gemm(10U).gemm(4, 5, 40) == sequential);
  std::vector<std::uint64_t> sizes{1ULL << 22, 1ULL << 43, UINT64_MAX};
  for (std::uint64_t n = 1; n <= 4096; ++n) sizes.push_back(n);
  const auto right = [](std::uint64_t n) {
    return with_gemm(n).gemm(n, n, n) == parallel && with_gemm(n).gemm(n, n, n - 1) == sequential;
  };
  BOOST_TEST(std::all_of(sizes.begin(), sizes.end(), right));
  BOOST_TEST(with_gemm(10U).gemm(1ULL << 63, 1ULL << 63, 4) == parallel);
}

BOOST_AUTO_TEST_CASE(no_threshold_or_one_cpu_is_sequential) {
  BOOST_TEST(with_gemm(NoThreshold::never).gemm(9999, 9999, 9999) == sequential);
  BOOST_TEST(with_gemm(NoThreshold::unmeasured).gemm(9999, 9999, 9999) == sequential);
  BOOST_TEST(with_gemm(1U, 1).gemm(9999, 9999, 9999) == sequential);
  BOOST_TEST(with_gemm(1U).policy("no such row", 9999) == sequential);
}

BOOST_AUTO_TEST_CASE(a_stored_table_keeps_opening) {
  const auto text = test::file_text(CACHELENS_SOURCE_DIR "/tests/core/models/data/thresholds-v1.toml");
  ThresholdTable table = ThresholdTable::parse(text).value();
  BOOST_TEST(to_string(table) == "eig never, gemm 96, my_filter 5000, svd unmeasured");
  BOOST_TEST(PerformanceManager{table}.policy("my_filter", 5000) == parallel);
  table.set("odd \"name\"\n", 3U);
  BOOST_TEST(ThresholdTable::parse(table.to_toml()).value() == table);
}

BOOST_AUTO_TEST_CASE(a_table_as_typed_on_windows_opens) {
  const auto table = ThresholdTable::parse(
      "\xef\xbb\xbf"
      "Format_Version=1\r\n[Thresholds]\r\n\tGEMM = 'Never'");
  BOOST_TEST(to_string(table.value()) == "gemm never");
}

BOOST_AUTO_TEST_CASE(a_wrong_table_is_refused_with_its_cause) {
  const std::string head = "format_version = 1\n[thresholds]\n";
  std::string nested = "a";
  while (nested.size() < ThresholdTable::max_text_bytes - 10) nested += ".a";
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "no format_version"},
      {"format_version = 2\nnew = 1", "only format_version = 1"},
      {"format_version = 1", "no [thresholds]"},
      {"format_version = 1\ngemm = 3", "line 2: \"gemm\" is unexpected"},
      {head + "gemm = -1", "line 3: \"gemm\" must be"},
      {head + "gemm = 1.5", "line 3"},
      {head + "gemm = \"sometimes\"", "line 3"},
      {head + "gemm = 1\nGemm = 2", "twice"},
      {head + "gemm 1", "line 3"},
      {nested + "=1", "no format_version"},
      {head + std::string(20'000, '\n'), "at most"}};
  for (const auto& [text, cause] : cases) {
    const auto table = ThresholdTable::parse(text);
    BOOST_TEST((!table && table.error().message.find(cause) != std::string::npos), cause);
  }
}

BOOST_AUTO_TEST_CASE(the_crossover_starts_the_last_run_of_wins) {
  std::vector<Trial> trials{{16, 1, 2}, {32, 1, 0.5}, {64, 1, 0.95}};
  BOOST_TEST(to_string(find_crossover(trials, 64)) == "never");
  BOOST_TEST(to_string(find_crossover(trials, 128)) == "unmeasured");
  trials.insert(trials.end(), {{128, 1, 0.7}, {256, 1, 0.6}});
  BOOST_TEST(to_string(find_crossover(trials, 512)) == "128");
  BOOST_TEST(to_string(find_crossover({}, 1)) == "unmeasured");
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace
}  // namespace cachelens
