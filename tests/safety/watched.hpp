#pragma once

#include <sys/stat.h>

#include <cmath>

#include "safety/subject.hpp"
#include "system/system.hpp"

// An agent that serves, with the budget of `report`, and what the tests ask of it.
namespace cachelens::test {

/// The agent labels the targets `subjects`, `subjects-2` and so on, in this order.
inline Command watching(const std::vector<pid_t>& pids, const Command& more = {}) {
  Command arguments{"--interval", "50ms", "--replay-budget", "10%"};
  for (const pid_t pid : pids) arguments.insert(arguments.end(), {"--pid", std::to_string(pid)});
  return joined(arguments, more);
}

inline double holds_so_far(const ServedAgent& agent) {
  return agent.scrape().value("replay_hold_seconds_count").value_or(0);
}

inline void await_holds(const ServedAgent& agent, double more) {
  const double wanted = holds_so_far(agent) + more;
  BOOST_TEST_REQUIRE(wait_until([&] { return holds_so_far(agent) >= wanted; }), agent.scrape().text);
}

/// Waits for a target's L1D figure to be right, and for `function` to lead its functions.
inline void expect_sweep(const ServedAgent& agent, const std::string& target = "subjects",
                         const std::string& function = "sweep") {
  BOOST_TEST_INFO_SCOPE("the target " << target);
  ScrapeText scrape;
  const auto has_figures = [&] {
    scrape = agent.scrape();
    const auto ratio = scrape.value("cache_miss_ratio", {target_label(target), l1d, replayed});
    return ratio && std::abs(*ratio - sweep_misses) < 0.02 &&
           scrape.value("function_cpu_ratio", {target_label(target), "function=\"" + function + '"'}) > 0.5;
  };
  BOOST_TEST_REQUIRE(wait_until(has_figures), scrape.text);
}

/// A user with no privilege, and copies of the programs that it can run.
struct PlainUser {
  PlainUser() {
    ::chmod(directory.path().c_str(), 0755);
    std::filesystem::copy_file(cachelens_program, agent);
    std::filesystem::copy_file(subjects_program, subjects);
  }

  /// Whether the kernel lets such a user sample. Yama is no obstacle, since a subject allows any tracer.
  [[nodiscard]] static bool may_sample() {
    return std::stoi(file_text("/proc/sys/kernel/perf_event_paranoid")) <= 2;
  }

  TempDirectory directory;
  std::string agent = directory / "cachelens";
  std::string subjects = directory / "subjects";
  Command launcher =
      ::geteuid() != 0 ? Command{} : Command{"setpriv",        "--reuid=61003",    "--regid=61003",
                                             "--clear-groups", "--pdeathsig=keep", "--inh-caps=-all"};
};

}  // namespace cachelens::test
