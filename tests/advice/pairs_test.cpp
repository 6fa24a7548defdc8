#include "advice/pairs.hpp"

#include <boost/test/unit_test.hpp>
#include <nlohmann/json.hpp>

#include "cachelens/advice.hpp"
#include "support/child.hpp"
#include "support/skip.hpp"

namespace cachelens::test {
namespace {

using Json = nlohmann::json;

#ifdef __x86_64__
bool can_replay_the_pairs() { return __builtin_cpu_supports("avx2") != 0; }
bool has_avx512() { return __builtin_cpu_supports("avx512vl") != 0; }
#else
bool can_replay_the_pairs() { return false; }
bool has_avx512() { return false; }
#endif

/// The program runs for a fixed CPU time, so a busy machine gives it no fewer samples.
Json report_on(const std::string& function) {
  const Finished finished =
      run_cachelens({"report", "--format", "json", "--source", "replay", "--cache", "l1d=32K/8,l2=1M/8",
                     "--replay-budget", "30%", "--", pairs_program, function, "1"});
  BOOST_REQUIRE_MESSAGE(finished.status == 0, finished.err);
  Json target = Json::parse(finished.out).at("targets").at(0);
  // No advice is worth nothing as a result unless there were figures to give it on.
  BOOST_REQUIRE_MESSAGE(!target.at("cache").at("l1d_miss_ratio").is_null(),
                        function << ": " << target.at("notes"));
  return target;
}

Json advice_under(const std::string& rule, const Json& target) {
  for (const Json& advice : target.at("advice")) {
    if (advice.at("rule") == rule) return advice;
  }
  return nullptr;
}

BOOST_AUTO_TEST_CASE(every_rule_has_a_pair) {
  for (const RuleInfo& rule : advice_rules()) {
    const auto covers = [&](const AdvicePair& pair) { return pair.rule == rule.name; };
    BOOST_TEST(std::any_of(advice_pairs.begin(), advice_pairs.end(), covers), rule.name);
  }
}

BOOST_AUTO_TEST_CASE(the_faulty_function_gets_its_rule_and_the_fixed_one_does_not) {
  SKIP_UNLESS(can_replay_the_pairs(), "it takes x86-64 with AVX2");
  for (const AdvicePair& pair : advice_pairs) {
    BOOST_TEST_CONTEXT(pair.rule << " in " << pair.faulty) {
      BOOST_TEST(advice_under(pair.rule, report_on(pair.fixed)) == nullptr);
      const Json advice = advice_under(pair.rule, report_on(pair.faulty));
      BOOST_TEST(!advice.is_null());
      if (advice.is_null()) continue;
      BOOST_TEST(advice.at("function") == pair.faulty);
      BOOST_TEST(advice.at("where").at("file").get<std::string>().ends_with("pairs.cpp"));
      BOOST_TEST(!advice.at("evidence").empty());
    }
  }
}

BOOST_AUTO_TEST_CASE(well_behaved_programs_get_no_advice) {
  SKIP_UNLESS(can_replay_the_pairs(), "it takes x86-64 with AVX2");
  const Json loop = report_on("inside_l1");
  BOOST_TEST(loop.at("advice") == Json::array());
  BOOST_TEST(loop.at("bottleneck") == "compute");
  // On a CPU that it doesn't know, OpenBLAS falls back to 128-bit code, which does deserve advice.
  ::setenv("OPENBLAS_CORETYPE", "Haswell", 1);
  BOOST_TEST(report_on("openblas_multiply").at("advice") == Json::array());
  SKIP_UNLESS(has_avx512(), "the AVX-512 kernel can't run here");
  ::setenv("OPENBLAS_CORETYPE", "SkylakeX", 1);
  BOOST_TEST(report_on("openblas_multiply").at("advice") == Json::array());
}

}  // namespace
}  // namespace cachelens::test
