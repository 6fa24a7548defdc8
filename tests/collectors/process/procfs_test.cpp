#include "process/procfs.hpp"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <boost/test/unit_test.hpp>
#include <future>
#include <thread>

#include "host/host.hpp"
#include "support/child.hpp"
#include "support/temp_directory.hpp"

using namespace cachelens;

namespace {

std::string stat_line(const std::string& name) {
  return "42 (" + name +
         ") S 7 42 42 0 -1 4194560 100 200 3 4 50 60 70 80 -51 0 9 0 12345 8192 2 "
         "18446744073709551615 1 2 4096 0 0 0 0 0 0 0 0 0 17 3 50 1 0 0 0 0 0 0 0 0 0 0 0\n";
}

}  // namespace

BOOST_AUTO_TEST_SUITE(procfs)

BOOST_AUTO_TEST_CASE(stat_fields_are_found_whatever_the_name) {
  for (const std::string name : {"plain", "", "a b", ") R 1 (", "x\ny", "\xff)"}) {
    const TaskStat stat = parse_stat(stat_line(name)).value();
    BOOST_TEST(stat.name == name);
    BOOST_TEST(stat.state == 'S');
    BOOST_TEST(stat.parent == 7);
    BOOST_TEST(stat.faults == 103U);
    BOOST_TEST(stat.child_faults == 204U);
    BOOST_TEST(stat.user_ticks == 50U);
    BOOST_TEST(stat.child_system_ticks == 80U);
    BOOST_TEST(stat.threads == 9U);
    BOOST_TEST(stat.start_ticks == 12345U);
    BOOST_TEST(stat.stack_start == 4096U);
    BOOST_TEST(stat.last_cpu == 3);
    BOOST_TEST(stat.policy == SCHED_FIFO);
  }
}

BOOST_AUTO_TEST_CASE(a_cut_stat_is_refused) {
  const std::string line = stat_line("x");
  for (std::size_t size = 0; size < line.find("3 50 1") + 5; ++size)
    BOOST_TEST(!parse_stat(line.substr(0, size)));
}

BOOST_AUTO_TEST_CASE(cpus_may_be_numbered_with_gaps) {
  const test::TempDirectory sys;
  sys.write("devices/system/cpu/online", "0,2-3\n");
  BOOST_TEST(online_cpus(sys.path()).value() == (std::vector{0, 2, 3}));
  BOOST_TEST(parse_cpu_list("\n").value().empty());
  for (const char* bad : {"3-1", "-1", "1-", "a", "0-2000000000"}) BOOST_TEST(!parse_cpu_list(bad), bad);
}

BOOST_AUTO_TEST_CASE(a_status_key_must_be_whole) {
  const std::string status = "Name:\tx Seccomp:\t9\nSeccomp_filters:\t1\nSeccomp:\t2 \n";
  BOOST_TEST(status_field(status, "Seccomp").value() == "2");
  BOOST_TEST(!status_field(status, "Uid"));
}

BOOST_AUTO_TEST_CASE(a_thread_is_listed_but_has_no_process_clock) {
  std::promise<pid_t> id;
  std::promise<void> done;
  const std::jthread thread{[&] {
    id.set_value(::gettid());
    done.get_future().wait();
  }};
  const pid_t tid = id.get_future().get();
  const auto threads = list_threads(::getpid()).value();
  BOOST_TEST(std::count(threads.begin(), threads.end(), tid) == 1);
  BOOST_TEST(read_thread_stat(::getpid(), tid).value().pid == tid);
  BOOST_TEST(!process_cpu_clock(tid));
  BOOST_TEST(process_cpu_clock(::getpid()).value().count() > 0);
  done.set_value();
}

BOOST_AUTO_TEST_CASE(a_process_that_has_gone_has_vanished) {
  test::Child child{{"true"}};
  child.wait();
  BOOST_TEST(has_vanished(read_process_stat(child.pid()).error()));
}

BOOST_AUTO_TEST_CASE(the_host_agrees_with_sysfs) {
  const Host host = detect_host().value();
  BOOST_TEST(!host.cpu_model.empty());
  BOOST_TEST(host.cpus <= online_cpus().value().size());
  const std::string cache = "/sys/devices/system/cpu/cpu0/cache/index0/";
  if (host.arch == "x86_64" && !std::filesystem::exists("/sys/devices/cpu_atom")) {
    BOOST_TEST(host.caches.l1d.bytes == std::stoul(test::file_text(cache + "size")) << 10);
    BOOST_TEST(host.caches.l1d.ways == std::stoul(test::file_text(cache + "ways_of_associativity")));
  }
}

BOOST_AUTO_TEST_CASE(the_quota_is_the_least_of_all_ancestors) {
  const test::TempDirectory root;
  root.write("self/cgroup", "1:cpu,cpuacct:/old\n0::/a/b\n");
  root.write("self/mountinfo", "1 0 0:1 / " + root / "v2" + " rw - cgroup2 none rw\n2 0 0:2 / " +
                                   root / "v1" + " rw - cgroup none rw,cpu,cpuacct\n");
  root.write("v2/a/b/cpu.max", "max 100000\n");
  root.write("v1/old/cpu.cfs_period_us", "100000\n");
  root.write("v1/old/cpu.cfs_quota_us", "-1\n");
  BOOST_TEST(!cpu_quota(root.path()));
  root.write("v2/a/cpu.max", "150000 100000\n");
  BOOST_TEST(cpu_quota(root.path()).value() == 1.5);
  root.write("v1/old/cpu.cfs_quota_us", "50000\n");
  BOOST_TEST(cpu_quota(root.path()).value() == 0.5);
}

BOOST_AUTO_TEST_SUITE_END()
