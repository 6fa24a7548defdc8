#include "replay/replayer.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <future>
#include <thread>

#include "process/denial.hpp"
#include "replay/worker.hpp"

namespace cachelens {
namespace {

using namespace std::chrono_literals;

/// A worker that has been on one sample for this long is blocked by its target.
constexpr auto stuck_after = 3s;
/// Each keeps its memory until its target lets it go.
constexpr std::size_t max_stuck_workers = 4;
constexpr auto time_to_stop = 500ms;
/// How quickly a process's recent CPU use forgets the past.
constexpr Seconds cpu_memory = 700ms;

/// A worker's thread. It is never joined, since a target can keep it in a system call for ever. Closing a
/// target's files can block too, so the worker is handed back only to a report that asks for it.
using Shift = std::future<std::shared_ptr<Worker>>;

bool has_ended(const Shift& shift, std::chrono::milliseconds wait = 0ms) {
  return shift.wait_for(wait) == std::future_status::ready;
}

}  // namespace

struct Replayer::State {
  ReplayOptions options;
  UsableCpus cpus = UsableCpus::detect();
  std::shared_ptr<Mailbox> mailbox = std::make_shared<Mailbox>();
  Shift current;
  std::map<std::uint64_t, Shift> stuck;  ///< by the target that blocks each
  bool halted = false;                   ///< the current worker is stuck too, and no more may be started
  std::map<pid_t, double> cores;
  Clock::time_point last_follow = Clock::now();

  /// Call with the mailbox's `shift` changed to a value that no worker has had.
  void start_worker(std::uint64_t shift) {
    std::packaged_task task{[options = options, cpus = cpus, mailbox = mailbox, shift] {
      ::pthread_setname_np(::pthread_self(), "replay");
      cpus.release(0);
      auto worker = std::make_shared<Worker>(options, cpus, mailbox, shift);
      worker->run();
      std::unique_lock lock{mailbox->mutex};
      const bool wanted = mailbox->wanted_back == shift;
      lock.unlock();
      if (!wanted) worker.reset();
      return worker;
    }};
    current = task.get_future();
    std::thread{std::move(task)}.detach();
  }

  void replace_stuck_worker() {
    std::erase_if(stuck, [](const auto& entry) { return has_ended(entry.second); });
    std::unique_lock lock{mailbox->mutex};
    const auto work = mailbox->work;
    const bool is_stuck = work && Clock::now() - work->began >= stuck_after;
    halted = is_stuck && stuck.size() == max_stuck_workers;
    if (!is_stuck || halted) return;
    mailbox->work.reset();
    const std::uint64_t shift = ++mailbox->shift;
    ++mailbox->health.lost_samples["stuck"];
    lock.unlock();
    // It may only be waiting for a CPU that a real-time thread has taken.
    cpus.release(work->worker);
    stuck[work->target] = std::move(current);
    start_worker(shift);
  }

  FollowedTargets with_recent_cpu(const std::vector<ReplayTarget>& targets) {
    const auto now = Clock::now();
    const Seconds elapsed = std::max<Seconds>(now - std::exchange(last_follow, now), 1ms);
    const double kept = std::exp(-elapsed / cpu_memory);
    const auto before = std::exchange(cores, {});
    FollowedTargets followed;
    for (const ReplayTarget& target : targets) {
      auto& processes = followed[target.id];
      for (const ReplayProcess& process : target.processes) {
        const auto known = before.find(process.pid);
        const double lately = process.cpu / elapsed;
        // Until a process has used some CPU time under our eyes, there is nothing to smooth.
        const double recent =
            known == before.end() || known->second == 0 ? lately : std::lerp(lately, known->second, kept);
        cores[process.pid] = recent;
        processes.push_back({process.pid, process.start_ticks, stuck.contains(target.id) ? 0 : recent});
      }
    }
    return followed;
  }

  std::shared_ptr<Worker> stop(bool wanted_back) {
    if (!current.valid()) return nullptr;
    {
      const std::scoped_lock lock{mailbox->mutex};
      if (wanted_back) mailbox->wanted_back = mailbox->shift;
      ++mailbox->shift;
    }
    mailbox->changed.notify_all();
    Shift last = std::move(current);
    return has_ended(last, time_to_stop) ? last.get() : nullptr;
  }
};

Result<std::unique_ptr<Replayer>> Replayer::start(const ReplayOptions& options) {
#ifndef __x86_64__
  return fail(Error{"replay follows only x86-64 code", ENOTSUP});
#endif
  if (const auto trial = Sampler::open(0, 1ms); !trial)
    return fail(explain_denial(trial.error(), Privileged::user_events));
  auto state = std::make_unique<State>(State{options});
  state->start_worker(0);
  return std::unique_ptr<Replayer>{new Replayer{std::move(state)}};
}

Replayer::Replayer(std::unique_ptr<State> state) : state_{std::move(state)} {}

Replayer::~Replayer() { state_->stop(false); }

void Replayer::follow(const std::vector<ReplayTarget>& targets) {
  if (!state_->current.valid()) return;
  state_->replace_stuck_worker();
  FollowedTargets followed = state_->with_recent_cpu(targets);
  const bool any_busy = std::any_of(state_->cores.begin(), state_->cores.end(),
                                    [](const auto& entry) { return entry.second >= idle_cores; });
  Mailbox& mailbox = *state_->mailbox;
  std::unique_lock lock{mailbox.mutex};
  std::erase_if(mailbox.yields, [&](const auto& yield) { return !followed.contains(yield.first); });
  mailbox.new_targets = std::move(followed);
  const bool wake = mailbox.worker_is_idle && any_busy;
  lock.unlock();
  if (wake) mailbox.changed.notify_all();
}

ReplayYield Replayer::take(std::uint64_t target) {
  const std::scoped_lock lock{state_->mailbox->mutex};
  ReplayYield& waiting = state_->mailbox->yields[target];
  ReplayYield yield{std::exchange(waiting.tallies, {}), waiting.obstacle};
  if (state_->stuck.contains(target)) {
    yield.obstacle =
        Error{"replay has set it aside, because reading its memory or its files blocks", ETIMEDOUT};
  } else if (state_->halted) {
    yield.obstacle = Error{"replay has halted, because too many targets block its reads", ETIMEDOUT};
  }
  return yield;
}

ReplayHealth Replayer::health() const {
  const std::scoped_lock lock{state_->mailbox->mutex};
  return state_->mailbox->health;
}

LineLookup Replayer::stop() {
  return [worker = state_->stop(true)](const CodeLocation& location) {
    return worker ? worker->symbolizer().line_of(location) : std::nullopt;
  };
}

}  // namespace cachelens
