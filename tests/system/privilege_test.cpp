#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <array>
#include <random>

#include "perf/ring.hpp"
#include "process/denial.hpp"
#include "system/system.hpp"

using namespace cachelens;
using namespace cachelens::test;

namespace {

constexpr const char* service_capabilities = "+perfmon,+sys_ptrace,+dac_read_search,+checkpoint_restore";

/// Copies of the programs where any user can run them.
struct Users {
  Users() {
    ::chmod(directory.path().c_str(), 0755);
    std::filesystem::copy_file(cachelens_program, agent);
    std::filesystem::copy_file(loops_program, loops);
  }

  static Command as(int user, const Command& command, const std::string& capabilities = "-all") {
    const std::string id = std::to_string(user);
    Command launcher{"setpriv",
                     "--reuid=" + id,
                     "--regid=" + id,
                     "--clear-groups",
                     "--pdeathsig=keep",
                     "--inh-caps=" + capabilities,
                     "--ambient-caps=" + capabilities};
    launcher.insert(launcher.end(), command.begin(), command.end());
    return launcher;
  }

  /// The scrape of an agent, once it has the right answer for `subject`, with the function's name.
  static ScrapeText measured_by(const ServedAgent& served) {
    BOOST_TEST_REQUIRE(wait_until([&] {
      return served.scrape().value("function_cpu_ratio", {"sum_words"}) &&
             is_in_state(served.scrape(), "loops", "ok");
    }));
    ScrapeText scrape = served.scrape();
    BOOST_TEST(std::abs(scrape.value("cache_miss_ratio", {l1d, replayed}).value() - 0.125) < 0.02);
    return scrape;
  }

  static Command watching(const Child& subject) {
    return {"--pid",           pid_of(subject), "--interval", "50ms",
            "--replay-budget", "10%",           "--event",    "context-switches"};
  }

  static constexpr int owner = 61001;
  static constexpr int other = 61002;
  TempDirectory directory;
  std::string agent = directory / "cachelens";
  std::string loops = directory / "loops";
  AccessFacts facts = read_access_facts();
};

}  // namespace

#define SKIP_UNLESS_ROOT()                                                                               \
  SKIP_UNLESS_REPLAY();                                                                                  \
  SKIP_UNLESS(::geteuid() == 0 && facts.has(CAP_SYS_PTRACE) && facts.has(CAP_PERFMON), "it takes root"); \
  SKIP_UNLESS(facts.perf_paranoid == 2, "it takes kernel.perf_event_paranoid=2")

BOOST_FIXTURE_TEST_SUITE(privilege, Users)

BOOST_AUTO_TEST_CASE(a_plain_user_measures_their_own_and_gets_no_false_zero) {
  SKIP_UNLESS_ROOT();
  SKIP_UNLESS(facts.yama_scope == 0, "Yama bars it");
  const Child subject = start_loops(as(owner, {loops, "sum"}));
  ServedAgent served{watching(subject), as(owner, {}), agent};
  BOOST_TEST(!measured_by(served).value("events_total"));
  BOOST_TEST(holds(served.process().err(), "kernel.perf_event_paranoid=1`, or give cachelens CAP_PERFMON"));
  BOOST_TEST(!read_access_facts(served.process().pid()).target.value().dumpable);
}

BOOST_AUTO_TEST_CASE(without_locked_memory_replay_and_counting_go_on) {
  SKIP_UNLESS_ROOT();
  SKIP_UNLESS(facts.yama_scope == 0, "Yama bars it");
  const Child subject = start_loops(as(owner, {loops, "sum"}));
  Command arguments = watching(subject);
  arguments.back() = "task-clock";
  const ServedAgent served{arguments, as(owner, {"prlimit", "--memlock=0"}), agent};
  BOOST_TEST(measured_by(served).value("events_total").value() > 0);
}

BOOST_AUTO_TEST_CASE(counting_goes_on_when_no_ring_at_all_can_be_mapped) {
  SKIP_UNLESS_ROOT();
  // Locked memory is counted by user over the whole host, where another copy of this test may be running.
  const int user = 62000 + static_cast<int>(std::random_device{}() % 1000);
  const Child hoarder = Child::forked([&] {
    const rlimit none{};
    if (::setrlimit(RLIMIT_MEMLOCK, &none) != 0 || ::setuid(user) != 0) return;
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    perf_event_attr dummy{.type = PERF_TYPE_SOFTWARE, .size = sizeof dummy, .config = PERF_COUNT_SW_DUMMY};
    dummy.exclude_kernel = 1;
    std::vector<std::pair<PerfEvent, Ring>> held;
    while (true) {
      PerfEvent event = PerfEvent::open(dummy, {}).value();
      auto ring = Ring::map(event, 64);
      if (!ring) break;
      held.emplace_back(std::move(event), std::move(*ring));
    }
    std::raise(SIGSTOP);
  });
  await_state(hoarder.pid(), 'T');
  const Child subject = start_loops(as(user, {loops, "sum:16K"}));
  ServedAgent served{{"--pid", pid_of(subject), "--interval", "50ms", "--event", "task-clock"},
                     as(user, {"prlimit", "--memlock=0"}),
                     agent};
  BOOST_TEST(wait_until([&] { return served.scrape().value("events_total").value_or(0) > 0; }));
  BOOST_TEST(served.scrape().value("collector_up", {"replay"}).value() == 0);
  BOOST_TEST(holds(served.process().err(), "raise `ulimit -l`"));
}

BOOST_AUTO_TEST_CASE(a_service_user_measures_others_with_four_capabilities) {
  SKIP_UNLESS_ROOT();
  const Child subject = start_loops(as(owner, {loops, "sum"}));
  const ServedAgent served{watching(subject), as(other, {}, service_capabilities), agent};
  BOOST_TEST(measured_by(served).value("events_total").value() > 0);
}

BOOST_AUTO_TEST_CASE(root_drops_the_rest_in_every_thread_and_still_measures) {
  SKIP_UNLESS_ROOT();
  const Child subject = start_loops(as(owner, {loops, "sum"}));
  ServedAgent served{watching(subject)};
  measured_by(served);
  std::uint64_t kept = 0;
  for (const int capability : {CAP_PERFMON, CAP_SYS_PTRACE, CAP_DAC_READ_SEARCH, CAP_CHECKPOINT_RESTORE,
                               CAP_SYS_NICE, CAP_IPC_LOCK}) {
    kept |= std::uint64_t{1} << capability;
  }
  const auto threads = list_threads(served.process().pid()).value();
  for (const pid_t thread : threads) {
    if (const auto seen = read_access_facts(thread).target)
      BOOST_TEST(seen->capabilities == (kept & facts.capabilities));
  }
}

BOOST_AUTO_TEST_CASE(root_can_still_write_a_report_among_a_users_files) {
  SKIP_UNLESS_ROOT();
  const std::string file = directory.write("home/report", "old");
  BOOST_TEST_REQUIRE(run({"chown", "-R", std::to_string(owner), directory / "home"}).status == 0);
  BOOST_TEST(run_cachelens({"report", "--output", file, "--", "true"}).status == 0);
  BOOST_TEST(holds(file_text(file), "true"));
  BOOST_TEST(run({"stat", "-c", "%u", file}).out == std::to_string(owner) + "\n");
}

BOOST_AUTO_TEST_CASE(a_denied_pid_exits_1_with_the_obstacle_and_the_remedy) {
  SKIP_UNLESS_ROOT();
  const Child subject = start_loops(as(owner, {loops, "sum"}));
  const Finished finished = run(as(other, {agent, "report", "--pid", pid_of(subject)}));
  BOOST_TEST(finished.status == 1);
  BOOST_TEST(
      holds(finished.err, "belongs to another user (uid 61001); run as that user, or give cachelens CAP_"));
}

BOOST_AUTO_TEST_CASE(a_denied_name_is_a_state_with_accounts_and_no_ratios) {
  SKIP_UNLESS_ROOT();
  SKIP_UNLESS_ISOLATED();
  const Child subject = start_loops(as(owner, {loops, "sum"}));
  ServedAgent served{{"--name", "loops", "--interval", "50ms"}, as(other, {}), agent};
  BOOST_TEST_REQUIRE(wait_until([&] { return is_in_state(served.scrape(), "loops", "denied"); }));
  BOOST_TEST(wait_until([&] { return cpu_seconds(served.scrape(), "loops") > 0; }));
  BOOST_TEST(!served.scrape().value("cache_miss_ratio"));
  BOOST_TEST(holds(served.process().err(), "belongs to another user"));
}

BOOST_AUTO_TEST_CASE(a_seccomp_filter_is_named) {
  SKIP_UNLESS_REPLAY();
  const Child subject{{"sleep", "600"}};
  Child filtered = Child::forked([&] {
    std::array<sock_filter, 4> filter{{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                                       BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 0, 1),
                                       BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
                                       BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)}};
    const sock_fprog program{filter.size(), filter.data()};
    ::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    ::prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program);
    ::execl(agent.c_str(), "cachelens", "report", "--pid", pid_of(subject).c_str(), nullptr);
  });
  BOOST_TEST(filtered.wait() == 1);
  BOOST_TEST(holds(filtered.err(), "a seccomp filter is in force; allow perf_event_open"));
}

BOOST_AUTO_TEST_SUITE_END()
