// The first and only process of an emulated arm64 machine. It checks the counter collector against the
// kernel's own PMU driver, and prints PASSED if all is well. scripts/test-qemu builds and boots it.
#include <fmt/format.h>
#include <sys/mount.h>
#include <sys/reboot.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <cmath>
#include <csignal>
#include <fstream>

#include "collectors/counters/watch.hpp"

namespace cachelens::test {
namespace {

constexpr std::uint64_t loop_instructions = 100'000'000;
constexpr std::uint64_t instructions_retired = 0x8;

int failures = 0;

void check(bool holds, std::string_view what) {
  fmt::print("{} {}\n", holds ? "ok  " : "FAIL", what);
  failures += !holds;
}

void check_count(std::optional<double> count, std::string_view what) {
  const double error = count.value_or(0) / loop_instructions - 1;
  check(std::abs(error) <= 0.01, fmt::format("{}: {:.0f} ({:+.2f}%)", what, count.value_or(0), 100 * error));
}

/// Watches a child that executes so many instructions.
Watch watch_loop(const std::shared_ptr<CounterHost>& host, std::uint64_t instructions = loop_instructions,
                 const std::string& cgroup = {}) {
  const pid_t child = ::fork();
  if (child == 0) {
    ::raise(SIGSTOP);
    count_down(instructions / 2);
    ::raise(SIGSTOP);
  }
  wait_for_stop(child);
  if (!cgroup.empty()) std::ofstream{cgroup + "/cgroup.procs"} << child;
  Watch watch{host};
  watch.cgroup = cgroup;
  watch.tick({child});
  step(child);
  watch.tick({child});
  ::kill(child, SIGKILL);
  ::waitpid(child, nullptr, 0);
  return watch;
}

void check_self_check() {
  const auto host = CounterHost::create({}).value();
  for (const std::string& note : host->notes()) fmt::print("     {}\n", note);
  const CorePlan& plan = host->program()->plans.front();
  check(plan.core.design->name == "neoverse-n1" && !host->outage(),
        "the CPU is identified, and its PMU is up");
  check(
      plan.roles() == RoleSet{Role::cycles, Role::instructions} && host->dropped_events()["reads_zero"] >= 6,
      "the cache events, which read 0, are dropped");
  const CounterTotals totals = watch_loop(host).window.totals();
  check(!totals.misses[CacheLevel::l1d], "their figures are absent");
  check_count(totals.instructions, "instructions, alone");
}

void check_multiplexing() {
  std::vector<std::string> names{"instructions", "arm_n1::INST_RETIRED"};
  for (int digits = 1; digits <= 10; ++digits)
    names.push_back(fmt::format("r{:0{}x}", instructions_retired, digits));
  const Watch watch = watch_loop(CounterHost::create({names}).value());
  check_count(watch.window.totals().instructions, "instructions, with 14 events on 7 counters");
  const auto error = [&](const std::string& name) { return std::abs(watch.total(name) - loop_instructions); };
  const auto worst = std::max_element(names.begin(), names.end(),
                                      [&](const auto& a, const auto& b) { return error(a) < error(b); });
  check_count(watch.total(*worst), "the worst of the 12 named events");
}

void check_cgroup() {
  std::ofstream{"/sys/fs/cgroup/cgroup.subtree_control"} << "+pids";
  ::mkdir("/sys/fs/cgroup/loop", 0755);
  const Watch watch = watch_loop(CounterHost::create({}).value(), loop_instructions, "/sys/fs/cgroup/loop");
  check(watch.counters.by_cgroup(), "a cgroup is counted as a whole");
  check_count(watch.window.totals().instructions, "instructions, in a cgroup");
}

std::size_t largest_group(const CounterHost& host) {
  std::size_t largest = 0;
  for (const ProgramGroup& group : host.program()->groups) largest = std::max(largest, group.events.size());
  return largest;
}

/// Only two events count here, so a group that needs every counter is made of copies of one.
void check_pinned_event() {
  Machine machine = read_machine();
  Design design = generic_design(Vendor::arm);
  for (const char* role : {"retiring_slots", "issued_uops", "frontend_slots", "backend_slots",
                           "stalled_slots", "branch_mispredicts"}) {
    design.events.push_back({role, "INST_RETIRED", instructions_retired});
  }
  machine.cores.front().design = &design;
  const auto early = CounterHost::create({}, machine).value();
  check(largest_group(*early) == 7, "with the PMU free, one group takes all 7 counters");

  perf_event_attr attr = machine.cores.front().encode(*design.find(Role::instructions));
  attr.pinned = 1;
  const PerfEvent pinned = PerfEvent::open(attr, {.thread = -1, .cpu = 0}).value();
  check(!watch_loop(early, 6 * loop_instructions).window.figures().topdown[Topdown::retiring],
        "beside a pinned event it never runs, and gives no figure");
  for (const auto& [host, when] :
       {std::pair{early, "since start-up"}, {CounterHost::create({}, machine).value(), "before start-up"}}) {
    const Watch watch = watch_loop(host);
    check(largest_group(*host) < 7 && watch.window.figures().topdown[Topdown::retiring],
          "once split, it gives its figure");
    check_count(watch.window.totals().instructions,
                fmt::format("instructions, with a counter pinned {}", when));
  }
}

}  // namespace
}  // namespace cachelens::test

int main() {
  using namespace cachelens::test;
  if (::getpid() != 1) return 2;  // it mounts file systems and powers off
  ::mount("proc", "/proc", "proc", 0, nullptr);
  ::mount("sysfs", "/sys", "sysfs", 0, nullptr);
  ::mount("cgroup2", "/sys/fs/cgroup", "cgroup2", 0, nullptr);
  check_self_check();
  check_multiplexing();
  check_cgroup();
  check_pinned_event();
  fmt::print("{}\n", failures == 0 ? "PASSED" : "FAILED");
  std::fflush(stdout);
  ::reboot(RB_POWER_OFF);
}
