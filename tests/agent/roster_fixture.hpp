#pragma once

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <boost/test/unit_test.hpp>
#include <filesystem>
#include <map>

#include "support/child.hpp"
#include "support/pid_namespace.hpp"
#include "support/temp_directory.hpp"
#include "support/wait.hpp"
#include "support/work.hpp"
#include "targets/roster.hpp"

namespace cachelens::test {

/// A roster over real processes, on a clock that the test moves.
class RosterFixture {
 public:
  void open(std::vector<Selector> selectors) {
    options.selectors = std::move(selectors);
    roster.emplace(Roster::open(options, 4).value());
    tick();
  }

  void reload(std::vector<Selector> selectors) {
    options.selectors = std::move(selectors);
    BOOST_TEST_REQUIRE(roster->reconfigure(options).has_value());
    tick();
  }

  void tick(double seconds = 0.001) {
    roster->update(now_ += Seconds{seconds});
    for (const auto& [id, target] : roster->targets()) totals[target.label] += target.gained;
  }

  /// Nine ticks a second apart: less than the time in which a change is promised to be noticed.
  void pass_nine_seconds() {
    for (int i = 0; i < 9; ++i) tick(1);
  }

  [[nodiscard]] const Target* find(const std::string& label) const {
    for (const auto& [id, target] : roster->targets()) {
      if (target.label == label) return &target;
    }
    return nullptr;
  }

  /// Oldest first.
  [[nodiscard]] std::vector<pid_t> members(const std::string& label) const {
    std::vector<pid_t> pids;
    if (const Target* target = find(label)) {
      for (const Process* member : target->members) pids.push_back(member->stat.pid);
    }
    return pids;
  }

  /// Ticks until the target has that many processes. A command line can come late on a busy machine.
  [[nodiscard]] bool comes_to_have(const std::string& label, std::size_t count) {
    return wait_until([&] { return tick(), members(label).size() == count; }, std::chrono::seconds{20});
  }

  /// A copy of a program of /bin under another name.
  std::string program(const std::string& name, const std::string& original = "sleep") const {
    std::filesystem::copy_file("/bin/" + original, directory / name,
                               std::filesystem::copy_options::skip_existing);
    return directory / name;
  }

  /// Returns once it is asleep.
  [[nodiscard]] Child sleeper(const std::string& name, const std::string& seconds = "600") const {
    Child child{{program(name), seconds}};
    await_state(child.pid(), 'S');
    return child;
  }

  static void await_state(pid_t pid, char state) {
    BOOST_TEST_REQUIRE(wait_until([&] { return read_process_stat(pid).value().state == state; }));
  }

  /// Lets a process that has stopped itself go on to its next stop.
  static void step(const Child& child) {
    await_state(child.pid(), 'T');
    child.signal(SIGCONT);
    await_state(child.pid(), 'T');
  }

  TempDirectory directory;
  RosterOptions options;
  std::optional<Roster> roster;
  std::map<std::string, Account> totals;

 private:
  Seconds now_{};
};

using Pids = std::vector<pid_t>;

}  // namespace cachelens::test
