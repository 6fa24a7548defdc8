#pragma once

#include <sched.h>

#include <boost/test/unit_test.hpp>
#include <string>
#include <vector>

#include "support/child.hpp"
#include "support/skip.hpp"
#include "support/wait.hpp"

// The programs of subjects.cpp, for the tests of replay and of the whole agent.
namespace cachelens::test {

inline const std::string subjects_program = CACHELENS_BUILD_DIR "/workloads/subjects";
/// The L1D miss ratio of `sweep`.
inline constexpr double sweep_misses = 0.125;

inline Command joined(Command command, const Command& more) {
  command.insert(command.end(), more.begin(), more.end());
  return command;
}

/// Whether a subject has set itself up, and has not ended instead.
inline bool gets_ready(Child& child) {
  const auto is_ready = [&] { return child.out().find('\n') != std::string::npos; };
  return wait_until([&] { return is_ready() || !child.running(); }) && is_ready();
}

inline Child launch(const Command& command) {
  Child child{command};
  BOOST_TEST_REQUIRE(gets_ready(child), child.err());
  return child;
}

/// `launcher` must exec what follows it.
inline Child start_subject(const std::string& kind, const Command& launcher = {}) {
  return launch(joined(launcher, {subjects_program, kind}));
}

/// Where a subject said that its data is.
inline std::uint64_t data_address(const Child& subject) {
  return std::stoull(subject.out().substr(sizeof "ready"), nullptr, 16);
}

inline std::vector<int> own_cpus() {
  cpu_set_t set;
  ::sched_getaffinity(0, sizeof set, &set);
  std::vector<int> cpus;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &set)) cpus.push_back(cpu);
  }
  return cpus;
}

inline Command on_cpu(int cpu) { return {"taskset", "--cpu-list", std::to_string(cpu)}; }

}  // namespace cachelens::test
