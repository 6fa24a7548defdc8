#pragma once

#include <boost/test/unit_test.hpp>
#include <filesystem>
#include <string>

#include "process/procfs.hpp"
#include "support/child.hpp"
#include "support/pid_namespace.hpp"
#include "support/served_agent.hpp"
#include "support/temp_directory.hpp"
#include "support/wait.hpp"
#include "support/work.hpp"

// What the tests of the whole program share.
namespace cachelens::test {

inline const std::string loops_program = CACHELENS_BUILD_DIR "/workloads/loops";
inline const std::string replayed = R"(source="replay")";
inline const std::string l1d = R"(level="l1d")";

#ifdef __x86_64__
inline constexpr bool has_replay = true;
#else
inline constexpr bool has_replay = false;
#endif
#define SKIP_UNLESS_REPLAY() SKIP_UNLESS(cachelens::test::has_replay, "replay follows only x86-64 code")

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define SKIP_IF_SANITIZED() SKIP_UNLESS(false, "a sanitizer takes much memory of its own")
#else
#define SKIP_IF_SANITIZED()
#endif

/// Starts a workload, and returns once it is in its loop.
inline Child start_loops(const Command& command) {
  Child child{command};
  BOOST_TEST_REQUIRE(wait_until([&] { return !child.out().empty() || !child.running(); }));
  BOOST_TEST_REQUIRE(child.out().starts_with("ready"), child.err());
  return child;
}

inline std::string pid_of(const Child& child) { return std::to_string(child.pid()); }

inline boost::test_tools::predicate_result holds(const std::string& text, const std::string& part) {
  boost::test_tools::predicate_result result{text.find(part) != text.npos};
  result.message() << "`" << part << "` is not in: " << text.substr(0, 4000);
  return result;
}

inline void await_state(pid_t pid, char state) {
  BOOST_TEST_REQUIRE(wait_until([&] { return read_process_stat(pid).value().state == state; }));
}

inline double cpu_seconds(const ScrapeText& scrape, const std::string& target) {
  return scrape.value("cpu_seconds_total", {target_label(target), R"(mode="user")"}).value() +
         scrape.value("cpu_seconds_total", {target_label(target), R"(mode="system")"}).value();
}

inline bool is_in_state(const ScrapeText& scrape, const std::string& target, const std::string& state) {
  return scrape.value("target_state", {target_label(target), "state=\"" + state + '"'}) == 1;
}

}  // namespace cachelens::test
