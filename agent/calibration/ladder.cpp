#include "calibration/ladder.hpp"

#include <fcntl.h>
#include <sys/time.h>
#include <sys/wait.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <csignal>
#include <ctime>
#include <thread>

#include "io/log.hpp"
#include "kernel/descriptor.hpp"

namespace cachelens {
namespace {

/// 16, 24, 32, 48, 64 ...
std::uint64_t next_size(std::uint64_t size) { return size + std::bit_floor(size) / 2; }

/// The best time of each kind, from runs that take turns so that both meet the same disturbances.
Result<Trial> run_trial(const TimedRun& run, std::uint64_t size, std::uint32_t threads) {
  Trial trial{size, HUGE_VAL, HUGE_VAL};
  Seconds spent{};
  for (int round = 0; round < 2 || (round < 200 && spent < Seconds{0.1}); ++round) {
    const auto sequential = run(1);
    const auto parallel = sequential ? run(threads) : sequential;
    if (!parallel) return fail(parallel.error());
    trial.sequential_seconds = std::min(trial.sequential_seconds, sequential->count());
    trial.parallel_seconds = std::min(trial.parallel_seconds, parallel->count());
    spent += *sequential + *parallel;
  }
  return trial;
}

Result<> write_trials(const Operation& operation, const Workbench& bench, int pipe) {
  int wins = 0;
  for (std::uint64_t size = operation.first_size; size <= operation.last_size && wins < 3;
       size = next_size(size)) {
    const auto trial = operation.prepare(size, bench).and_then([&](const TimedRun& run) {
      return run_trial(run, size, bench.host.cpus);
    });
    if (!trial) return fail(trial.error());
    if (::write(pipe, &*trial, sizeof *trial) < 0) return fail_errno("cannot hand over a timing", errno);
    wins = trial->parallel_wins() ? wins + 1 : 0;
  }
  return {};
}

/// Ends this process when `limit` is up, even if it inherited SIGALRM ignored or blocked.
void end_after(Seconds limit) {
  std::signal(SIGALRM, SIG_DFL);
  sigset_t none;
  ::sigemptyset(&none);
  ::sigprocmask(SIG_SETMASK, &none, nullptr);
  const auto microseconds = static_cast<long>(std::max(limit.count() * 1e6, 1.0));
  const itimerval timer{.it_value = {microseconds / 1'000'000, microseconds % 1'000'000}};
  ::setitimer(ITIMER_REAL, &timer, nullptr);
}

}  // namespace

Result<std::vector<Trial>> climb_ladder(const Operation& operation, const Workbench& bench, Seconds limit) {
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) return fail_errno("cannot make a pipe", errno);
  const Descriptor reading{ends[0]};
  Descriptor writing{ends[1]};
  const pid_t child = ::fork();
  if (child < 0) return fail_errno("cannot start a process", errno);
  if (child == 0) {
    end_after(limit);
    const Result<> written = write_trials(operation, bench, writing.get());
    if (!written) log(LogLevel::warning, written.error().message);
    ::_exit(written ? 0 : 1);
  }
  writing = Descriptor{};

  std::vector<Trial> trials;
  for (Trial trial; ::read(reading.get(), &trial, sizeof trial) == sizeof trial;) trials.push_back(trial);
  int status = 0;
  ::waitpid(child, &status, 0);
  const bool out_of_time = WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM;
  if (status != 0 && !out_of_time) return fail("its measurement failed");
  return trials;
}

bool cpus_are_free(std::uint32_t cpus) {
  using Clock = std::chrono::steady_clock;
  constexpr Seconds length{0.04};
  for (int attempt = 0; attempt < 2; ++attempt) {
    const std::clock_t before = std::clock();
    const auto spin = [end = Clock::now() + length] {
      while (Clock::now() < end) {
      }
    };
    std::vector<std::jthread> threads(cpus);
    for (std::jthread& thread : threads) thread = std::jthread{spin};
    threads.clear();
    if (static_cast<double>(std::clock() - before) / CLOCKS_PER_SEC > 0.75 * cpus * length.count())
      return true;
  }
  return false;
}

}  // namespace cachelens
