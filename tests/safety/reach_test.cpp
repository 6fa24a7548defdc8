// Replay finds the thread that does the work, wherever it is and whatever the agent may do.
#include "safety/watched.hpp"

using namespace cachelens;
using namespace cachelens::test;

BOOST_AUTO_TEST_SUITE(reach)

BOOST_AUTO_TEST_CASE(a_thread_that_starts_work_among_ten_thousand_idle_ones) {
  const Child subject = start_subject("crowd");
  const ServedAgent agent{watching({subject.pid()})};
  subject.signal(SIGUSR1);
  expect_sweep(agent);
}

BOOST_AUTO_TEST_CASE(threads_and_programs_that_come_and_go) {
  for (const char* kind : {"births", "children", "pool", "execs", "leaderless"}) {
    BOOST_TEST_INFO_SCOPE(kind);
    const Child subject = start_subject(kind);
    expect_sweep(ServedAgent{watching({subject.pid()})});
  }
}

BOOST_AUTO_TEST_CASE(an_exec_that_moves_nothing) {
  SKIP_UNLESS(run({"setarch", "-R", "true"}).status == 0, "address randomization can't be turned off");
  const Child subject = start_subject("execs", {"setarch", "-R"});
  const ServedAgent agent{watching({subject.pid()})};
  await_holds(agent, 60);
  expect_sweep(agent);
  BOOST_TEST(agent.scrape().value("replay_coverage_ratio").value() > 0.8);
}

BOOST_AUTO_TEST_CASE(a_program_that_exists_only_in_its_own_namespaces) {
  const Command unshare{"unshare", "--pid", "--mount", "--fork", "--kill-child"};
  SKIP_UNLESS(run(joined(unshare, {"true"})).status == 0, "no namespace can be made here");
  const TempDirectory hidden;
  const Child parent = launch(joined(
      unshare, {"sh", "-c", R"(mount -t tmpfs none "$1" && cp "$2" "$1" && exec "$1/subjects" children)",
                "sh", hidden.path(), subjects_program}));
  BOOST_TEST(!std::filesystem::exists(hidden / "subjects"));
  expect_sweep(ServedAgent{watching(list_children(parent.pid(), parent.pid()).value())});
}

BOOST_FIXTURE_TEST_CASE(a_plain_user_with_no_locked_memory, PlainUser) {
  SKIP_UNLESS(may_sample(), "kernel.perf_event_paranoid is above 2");
  for (const char* kind : {"steady", "children"}) {
    BOOST_TEST_INFO_SCOPE(kind);
    const Child subject = launch(joined(launcher, {subjects, kind}));
    const ServedAgent served{watching({subject.pid()}), joined(launcher, {"prlimit", "--memlock=0"}), agent};
    await_holds(served, 10);
    expect_sweep(served);
    BOOST_TEST(!served.scrape().value("attach_failures_total", {"denied"}).value_or(0));
  }
}

BOOST_AUTO_TEST_CASE(with_holds_turned_off) {
  const Child subject = start_subject("steady");
  const ServedAgent agent{watching({subject.pid()}, {"--replay-hold", "0"})};
  expect_sweep(agent);
  BOOST_TEST(holds_so_far(agent) == 0);
}

BOOST_AUTO_TEST_CASE(on_a_cpu_that_the_agent_may_not_use) {
  const std::vector<int> cpus = own_cpus();
  SKIP_UNLESS(cpus.size() >= 2, "it takes two CPUs");
  const Child subject = start_subject("steady", on_cpu(cpus[1]));
  const ServedAgent agent{watching({subject.pid()}), on_cpu(cpus[0])};
  expect_sweep(agent);
  BOOST_TEST(holds_so_far(agent) == 0);
}

BOOST_AUTO_TEST_SUITE_END()
