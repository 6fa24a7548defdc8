// `trace` and `calibrate`, as a user runs them.
#include <boost/test/unit_test.hpp>
#include <nlohmann/json.hpp>
#include <thread>

#include "cachelens/threshold_table.hpp"
#include "calibration/ladder.hpp"
#include "support/child.hpp"
#include "support/skip.hpp"
#include "support/temp_directory.hpp"

namespace cachelens::test {
namespace {

using Json = nlohmann::json;

Json traced(Command arguments, const std::string& input = {}) {
  arguments.insert(arguments.begin(), {"trace", "--format", "json", "--cache", "l1d=32K/8,l2=1M/8"});
  const Finished finished = run_cachelens(arguments, input);
  BOOST_REQUIRE_MESSAGE(finished.status == 0, finished.err);
  return Json::parse(finished.out).at("targets").at(0);
}

std::string column_walk(int side) {
  std::string text;
  for (int i = 0; i < side * side; ++i) text += std::to_string(i % side * side + i / side) + "\n";
  return text;
}

std::string threshold_file(const TempDirectory& folder, const std::string& trace) {
  return folder.write("thresholds.toml", "format_version = 1\n[thresholds]\ntrace = " + trace);
}

/// The number after `label` in cachegrind's summary.
double summary_count(const std::string& summary, const std::string& label) {
  std::string rest = summary.substr(summary.find(label) + label.size());
  std::erase(rest, ',');
  return std::stod(rest);
}

BOOST_AUTO_TEST_SUITE(trace)

BOOST_AUTO_TEST_CASE(real_programs_miss_as_cachegrind_says) {
  const TempDirectory folder;
  const std::string numbers = folder.write("numbers", column_walk(40));
  for (const Command& program : {Command{"sort", numbers},
                                 {"zstd", "--single-thread", "--no-asyncio", "-c", numbers},
                                 {"sqlite3", ":memory:", "create table t as select 1; select * from t"}}) {
    const auto under = [&](Command tool) {
      tool.insert(tool.begin(), "valgrind");
      tool.insert(tool.end(), program.begin(), program.end());
      const Finished finished = run(tool);
      BOOST_REQUIRE_MESSAGE(finished.status == 0, finished.err);
      return finished.err;
    };
    under({"--tool=lackey", "--trace-mem=yes", "--log-file=" + folder / "trace"});
    const std::string summary =
        under({"--tool=cachegrind", "--cache-sim=yes", "--I1=32768,8,64", "--D1=32768,8,64",
               "--LL=1048576,8,64", "--cachegrind-out-file=" + folder / "profile"});
    const double misses = traced({folder / "trace"}).at("replay").at("totals").at("misses").at("l1d");
    const double expected = summary_count(summary, "D1  misses:");
    BOOST_TEST_MESSAGE(program.front() << ": " << misses << " L1D misses; cachegrind has " << expected);
    BOOST_TEST(misses == expected, boost::test_tools::tolerance(0.01));
  }
}

BOOST_AUTO_TEST_CASE(a_shape_gives_the_walk_and_a_layout_on_one_thread_or_two) {
  const TempDirectory folder;
  const auto with_threshold = [&](const std::string& threshold) {
    return traced({"-", "--shape", "512x512", "--element-bytes", "8", "--thresholds",
                   threshold_file(folder, threshold)},
                  column_walk(512));
  };
  const Json target = with_threshold("'never'");
  BOOST_TEST(target.at("access").at("dominant_pattern") == "column_major");
  BOOST_TEST(target.at("cache").at("l1d_miss_ratio").at("value") == 1);
  BOOST_TEST(target.at("advice").at(0).at("rule") == "memory_layout");
  BOOST_TEST(with_threshold("0") == target);
}

BOOST_AUTO_TEST_CASE(a_wrong_line_gives_its_number_and_no_report) {
  const TempDirectory folder;
  const std::string report = folder.write("report", "earlier");
  for (const auto* threshold : {"0", "'never'"}) {
    const Finished finished = run_cachelens({"trace", "-", "--shape", "512x512", "--output", report,
                                             "--thresholds", threshold_file(folder, threshold)},
                                            column_walk(512) + "262144\n0\n");
    BOOST_TEST(finished.status == 1);
    BOOST_TEST(finished.err.find("line 262145") != std::string::npos);
    BOOST_TEST(finished.out == "");
    BOOST_TEST(file_text(report) == "earlier");
  }
}

BOOST_AUTO_TEST_CASE(a_wrong_call_is_refused_and_the_trace_stays) {
  const TempDirectory folder;
  const std::string trace = folder.write("trace", "1\n");
  for (Command flags : {Command{"--shape", "4x0"},
                        {"--shape", "big"},
                        {"--element-bytes", "0"},
                        {"--cache", "l1d=3"},
                        {"--memory-format", "channels-last"},
                        {"--thresholds", trace},
                        {"--output", trace}}) {
    flags.insert(flags.begin(), {"trace", trace});
    BOOST_TEST(run_cachelens(flags).status == 2, flags.at(2));
  }
  BOOST_TEST(file_text(trace) == "1\n");
  BOOST_TEST(run_cachelens({"trace", folder / "absent"}).status == 1);
  BOOST_TEST(run_cachelens({"trace", folder.path()}).status == 1);
}

BOOST_AUTO_TEST_SUITE_END()

BOOST_AUTO_TEST_SUITE(calibrate)

BOOST_AUTO_TEST_CASE(writes_a_row_for_each_operation_that_trace_then_loads) {
  const TempDirectory folder;
  const Finished finished = run_cachelens({"calibrate", "--duration", "2s", "--output", folder / "table"});
  BOOST_TEST(finished.status == 0);
  BOOST_TEST(finished.err.find("failed") == std::string::npos, finished.err);
  const std::string text = file_text(folder / "table");
  for (const std::string row : {"svd", "qr", "lq", "eig", "eigh", "solve", "gemm", "transpose", "trace"}) {
    BOOST_TEST(text.find("\n" + row + " = ") != std::string::npos, row);
  }
  BOOST_TEST(run_cachelens({"trace", "-", "--thresholds", folder / "table"}, "1\n").status == 0);
}

BOOST_AUTO_TEST_CASE(more_threads_than_free_cpus_are_noticed) {
  BOOST_TEST(!cpus_are_free(2 * std::thread::hardware_concurrency()));
}

BOOST_AUTO_TEST_CASE(without_openblas_its_rows_are_unmeasured_and_the_package_is_named) {
  const Finished finished = run_cachelens({"calibrate", "--duration", "1s", "--openblas", "libabsent.so"});
  SKIP_UNLESS(finished.err.find("only one CPU") == std::string::npos, "it takes two CPUs");
  BOOST_TEST(finished.status == 0);
  BOOST_TEST(finished.err.find("libopenblas0-pthread") != std::string::npos);
  BOOST_TEST(to_string(ThresholdTable::parse(finished.out).value()["gemm"]) == "unmeasured");
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace
}  // namespace cachelens::test
