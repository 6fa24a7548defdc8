#include "support/prometheus.hpp"

#include "system/system.hpp"

using namespace cachelens::test;

BOOST_TEST_GLOBAL_FIXTURE(PidNamespace);

BOOST_AUTO_TEST_SUITE(prometheus)

BOOST_AUTO_TEST_CASE(known_answers_reach_promql_from_the_agent_at_its_defaults) {
  SKIP_UNLESS_ISOLATED();
  SKIP_UNLESS_REPLAY();
  SKIP_UNLESS(file_text("/proc/cpuinfo").find(" avx2") != std::string::npos, "this CPU has no AVX2");
  const TempDirectory directory;
  std::vector<Child> workloads;
  for (const auto& [name, loop] :
       {std::pair{"large", "sum:32M"}, {"small", "sum:16K"}, {"scalar", "scalar"}, {"packed", "avx2"}}) {
    std::filesystem::copy_file(loops_program, directory / name);
    workloads.push_back(start_loops({directory / name, loop}));
  }
  const ServedAgent agent{{}};
  const Prometheus prometheus{Prometheus::scraping(agent.port())};

  struct Answer {
    std::string query;
    double least;
    double most;
  };
  const std::vector<Answer> answers{
      {R"(cachelens_cache_miss_ratio{target="large",level="l1d",source="replay"})", 0.105, 0.145},
      {R"(cachelens_cache_utilization_ratio{target="large",level="l1d",source="replay"})", 1, 1},
      {R"(cachelens_cache_miss_ratio{target="small",level="l1d",source="replay"})", 0, 0.01},
      {R"(cachelens_vectorization_ratio{target="scalar",source="replay"})", 0, 0.02},
      {R"(cachelens_vectorization_ratio{target="packed",source="replay"})", 0.98, 1},
  };
  const auto started = std::chrono::steady_clock::now();
  for (const Answer& answer : answers) {
    std::optional<double> value;  // the first that is published must be right
    BOOST_TEST_REQUIRE(wait_until([&] { return (value = prometheus.value(answer.query)).has_value(); }),
                       answer.query);
    BOOST_TEST((*value >= answer.least && *value <= answer.most), answer.query << " is " << *value);
  }
  BOOST_TEST_MESSAGE("all answers came within "
                     << cachelens::Seconds{std::chrono::steady_clock::now() - started}.count() << " s");

  const Finished check = run({"promtool", "check", "metrics"}, agent.scrape().text);
  BOOST_TEST(check.status == 0, check.out << check.err);
}

BOOST_AUTO_TEST_SUITE_END()
