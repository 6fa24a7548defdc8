#include <boost/test/unit_test.hpp>
#include <map>

#include "doctor/checks.hpp"

using namespace cachelens;

namespace {

std::map<std::string, Check> checks_of(const Findings& findings) {
  std::map<std::string, Check> checks;
  for (const Check& check : diagnose(findings)) checks[check.name] = check;
  return checks;
}

}  // namespace

BOOST_AUTO_TEST_SUITE(doctor)

BOOST_AUTO_TEST_CASE(root_on_a_sound_host_has_nothing_to_fix) {
  for (const Check& check : diagnose({.access = {.capabilities = ~0ULL}, .descriptor_limit = 65536})) {
    BOOST_TEST((check.status == Check::Status::yes && check.fix.empty()), check.name);
  }
}

BOOST_AUTO_TEST_CASE(a_user_on_a_locked_down_host_is_given_a_fix_for_everything) {
  Findings findings;
  findings.access = {.uid = 1000, .perf_paranoid = 3};
  findings.kernel_events = findings.replay = findings.watchpoints = Error{"denied", EACCES};
  findings.hardware = {"denied", "denied"};
  findings.sees_all_processes = findings.has_cgroup_v2 = false;
  auto checks = checks_of(findings);
  for (const auto& [name, check] : checks)
    BOOST_TEST((check.status != Check::Status::yes && !check.fix.empty()), name);
  BOOST_TEST(checks["replay"].fix == "sudo sysctl kernel.perf_event_paranoid=2");
  BOOST_TEST(checks["kernel_events"].fix == "sudo sysctl kernel.perf_event_paranoid=1");
}

BOOST_AUTO_TEST_CASE(yama_leaves_a_user_only_commands) {
  const Check replay = checks_of({.access = {.uid = 1000, .yama_scope = 1}})["replay"];
  BOOST_TEST(name_of(replay.status) == "partly");
  BOOST_TEST(replay.detail.find("report -- COMMAND") != std::string::npos);
}

BOOST_AUTO_TEST_SUITE_END()
