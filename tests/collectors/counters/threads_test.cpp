#include <pthread.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <filesystem>
#include <fstream>
#include <latch>
#include <thread>

#include "counting.hpp"
#include "kernel/system_calls.hpp"
#include "support/temp_directory.hpp"
#include "support/wait.hpp"

namespace cachelens::test {
namespace {

using namespace std::chrono_literals;
using boost::test_tools::tolerance;

/// Starts threads with small stacks. `body` must outlive them.
void start_threads(int count, const std::function<void()>& body) {
  pthread_attr_t attributes;
  ::pthread_attr_init(&attributes);
  ::pthread_attr_setstacksize(&attributes, 128 << 10);
  const auto run = [](void* function) -> void* {
    (*static_cast<const std::function<void()>*>(function))();
    return nullptr;
  };
  for (pthread_t thread{}; count > 0; --count) {
    if (::pthread_create(&thread, &attributes, run, const_cast<std::function<void()>*>(&body)) != 0)
      ::_exit(1);
  }
}

const std::function<void()> sleep_forever = [] {
  while (true) ::pause();
};

bool allow_descriptors(rlim_t count) {
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = std::max(limit.rlim_cur, count);
  return ::setrlimit(RLIMIT_NOFILE, &limit) == 0;
}

std::ptrdiff_t open_descriptors() {
  return std::distance(std::filesystem::directory_iterator{"/proc/self/fd"}, {});
}

/// Ticks through one step of the child, listing its children too, and compares with the kernel's account.
void check_against_kernel(const Child& child, std::vector<std::string> events,
                          std::size_t descriptors = 512) {
  Watch watch{host_counting(std::move(events), descriptors)};
  const double before = kernel_faults(child.pid());
  watch.tick({child.pid()});
  child.signal(SIGCONT);
  BOOST_TEST_REQUIRE(wait_until([&] {
    std::vector<pid_t> pids = list_children(child.pid(), child.pid()).value_or(std::vector<pid_t>{});
    pids.push_back(child.pid());
    watch.tick(pids);
    return read_process_stat(child.pid()).value().state == 'T';
  }));
  watch.finish();
  const double expected = kernel_faults(child.pid()) - before;
  BOOST_TEST_MESSAGE("counted " << watch.total("page-faults") << " of " << expected << " faults");
  BOOST_TEST(watch.total("page-faults") == expected, tolerance(0.02));
}

/// Counts the reads that go through the seam.
struct ReadCount {
  ReadCount() {
    system_calls().read = [](int fd, void* buffer, std::size_t bytes) {
      reads += bytes == 4 * sizeof(std::uint64_t);  // a group of one event
      return ::read(fd, buffer, bytes);
    };
  }
  ~ReadCount() { system_calls().read = ::read; }

  static inline int reads = 0;
};

BOOST_AUTO_TEST_SUITE(threads)

BOOST_AUTO_TEST_CASE(agrees_with_perf_stat) {
  SKIP_UNLESS_PERF();
  const TempDirectory directory;
  const std::string gate = directory / "gate";
  BOOST_TEST_REQUIRE(::mkfifo(gate.c_str(), 0600) == 0);
  Child perf{{"perf", "stat", "-x,", "-e", "page-faults", "sh", "-c",
              "echo $$; read go <$0; for i in $(seq 500); do /bin/true; done", gate}};
  BOOST_TEST_REQUIRE(wait_until([&] { return perf.out().ends_with('\n'); }));
  Watch watch{host_counting({"page-faults"})};
  watch.tick({std::stoi(perf.out())});
  std::ofstream{gate} << '\n';
  BOOST_TEST_REQUIRE(perf.wait() == 0);
  watch.finish();
  BOOST_TEST_MESSAGE("counted " << watch.total("page-faults") << "; perf stat " << std::stod(perf.err()));
  BOOST_TEST(watch.total("page-faults") == std::stod(perf.err()), tolerance(0.01));
}

BOOST_AUTO_TEST_CASE(ten_thousand_threads_older_than_the_counters) {
  SKIP_UNLESS_PERF();
  SKIP_UNLESS(allow_descriptors(10'500), "the hard limit on descriptors is too low");
  const Child child = paused([] {
    static std::latch go{1};
    static std::latch done{10'000};
    static const std::function<void()> work = [] {
      go.wait();
      fault(5);
      done.count_down();
    };
    start_threads(10'000, work);
    pause_here();
    go.count_down();
    done.wait();
  });
  check_against_kernel(child, {"page-faults"}, 10'100);
}

BOOST_AUTO_TEST_CASE(threads_born_and_gone_between_reads) {
  SKIP_UNLESS_PERF();
  const Child child = paused([] {
    pause_here();
    for (int birth = 0; birth < 2000; ++birth) std::thread{fault, 20}.join();
  });
  check_against_kernel(child, {"page-faults", "task-clock", "minor-faults"});
}

BOOST_AUTO_TEST_CASE(children_of_three_milliseconds) {
  SKIP_UNLESS_PERF();
  const Child child = paused([] {
    pause_here();
    for (int birth = 0; birth < 150; ++birth, ::wait(nullptr)) {
      if (::fork() != 0) continue;
      fault(200);
      spin(3ms);
      ::_exit(0);
    }
  });
  check_against_kernel(child, {"page-faults"});
}

BOOST_AUTO_TEST_CASE(attaching_amid_thread_births_neither_misses_nor_doubles) {
  SKIP_UNLESS_PERF();
  const Child child = paused([] {
    pause_here();
    while (true) std::thread{fault, 20}.join();
  });
  for (int attempt = 0; attempt < 10; ++attempt) {
    Watch watch{host_counting({"page-faults", "task-clock", "minor-faults"})};
    const auto pause_and_tick = [&] {
      child.signal(SIGSTOP);
      wait_for_stop(child.pid());
      watch.tick({child.pid()});
      return std::pair{watch.total("page-faults"), kernel_faults(child.pid())};
    };
    child.signal(SIGCONT);
    std::this_thread::sleep_for(1ms);
    watch.tick({child.pid()});
    const auto before = pause_and_tick();
    child.signal(SIGCONT);
    BOOST_TEST_REQUIRE(wait_until([&] { return kernel_faults(child.pid()) > before.second + 4000; }));
    const auto after = pause_and_tick();
    BOOST_TEST(after.first - before.first == after.second - before.second, tolerance(0.02));
  }
}

BOOST_FIXTURE_TEST_CASE(reads_that_cannot_have_changed_are_skipped, ReadCount) {
  SKIP_UNLESS_PERF();
  const Child child = paused([] {
    start_threads(300, sleep_forever);
    pause_here();
    while (true) fault(100);
  });
  Watch watch{host_counting({"page-faults"})};
  const auto reads_in_ticks = [&](int ticks, std::chrono::milliseconds cpu_in_each) {
    reads = 0;
    for (; ticks > 0; --ticks) {
      const auto due = process_cpu_clock(child.pid()).value() + cpu_in_each;
      BOOST_TEST_REQUIRE(wait_until([&] { return process_cpu_clock(child.pid()) >= due; }));
      watch.tick({child.pid()});
    }
    return reads;
  };
  const double before = kernel_faults(child.pid());
  BOOST_TEST(reads_in_ticks(5, 0ms) <= 301);
  BOOST_TEST(reads_in_ticks(5, 0ms) == 0);
  child.signal(SIGCONT);
  reads_in_ticks(6, 20ms);
  BOOST_TEST(reads_in_ticks(10, 20ms) < 10 * 301 / 2);
  child.signal(SIGSTOP);
  wait_for_stop(child.pid());
  reads_in_ticks(1, 0ms);
  BOOST_TEST(watch.total("page-faults") == kernel_faults(child.pid()) - before, tolerance(0.01));
}

BOOST_AUTO_TEST_CASE(what_does_not_fit_is_named_and_the_busiest_thread_is_counted) {
  SKIP_UNLESS_PERF();
  const Child child = paused([] {
    start_threads(99, sleep_forever);
    std::thread{[] {
      spin(50ms);
      fault_at_each_step(5000);
    }}.join();
  });
  const Child other = paused([] {});
  const auto host = host_counting({"page-faults"}, 20);
  const auto before = open_descriptors();
  Watch watch{host};
  watch.tick({child.pid(), other.pid()});
  BOOST_TEST(open_descriptors() - before == 11);
  BOOST_TEST(host->attach_failures().at("descriptors") == 91U);
  BOOST_TEST(
      mentions(watch.counters.notes(), "no counters on 91 threads of pid " + std::to_string(child.pid())));
  step(child.pid());
  watch.finish();
  BOOST_TEST(watch.total("page-faults") == 5000.0, tolerance(0.02));
  BOOST_TEST(open_descriptors() == before);
}

BOOST_AUTO_TEST_CASE(a_process_that_ends_during_attach_leaves_nothing) {
  SKIP_UNLESS_PERF();
  const auto host = host_counting({"page-faults", "task-clock"});
  const auto before = open_descriptors();
  for (int attempt = 0; attempt < 100; ++attempt) {
    Watch watch{host};
    const Child child = Child::forked([&] { spin(attempt * 5us); });
    watch.tick({child.pid()});
    BOOST_TEST(watch.counters.notes().empty());
  }
  BOOST_TEST(host->attach_failures().empty());
  BOOST_TEST(open_descriptors() == before);
}

BOOST_AUTO_TEST_CASE(a_stranger_with_the_same_pid_is_not_counted) {
  SKIP_UNLESS_PERF();
  const Child stranger = paused([] { fault_at_each_step(1000); });
  const std::array gone{
      CountedProcess{stranger.pid(), 1, read_process_stat(stranger.pid()).value().start_ticks - 1}};
  TargetCounters counters{host_counting({"page-faults"})};
  BOOST_TEST(counters.read({gone}).events.empty());
  step(stranger.pid());
  BOOST_TEST(counters.finish().events.empty());
}

BOOST_AUTO_TEST_CASE(counting_goes_on_after_a_setuid_exec) {
  SKIP_UNLESS_PERF();
  SKIP_UNLESS(::getuid() == 0, "it takes root");
  const TempDirectory directory;
  const std::string shell = directory / "sh";
  std::filesystem::copy_file("/bin/sh", shell);
  BOOST_TEST_REQUIRE((::chown(shell.c_str(), 65534, 65534) == 0 && ::chmod(shell.c_str(), 04755) == 0));
  const Child child = paused([&] {
    pause_here();
    ::execl(shell.c_str(), "sh", "-c", "while :; do :; done", nullptr);
  });
  Watch watch{host_counting({"task-clock"})};
  watch.tick({child.pid()});
  child.signal(SIGCONT);
  BOOST_TEST(wait_until([&] {
    watch.tick({child.pid()});
    return watch.total("task-clock") > 100e6;
  }));
}

BOOST_AUTO_TEST_SUITE_END()

}  // namespace
}  // namespace cachelens::test
