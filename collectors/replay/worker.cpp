#include "replay/worker.hpp"

#include <algorithm>

#include "process/denial.hpp"

namespace cachelens {
namespace {

using namespace std::chrono_literals;

/// The part of the budget that reading one process's map may take.
constexpr double upkeep_share = 0.15;
/// A target that uses less than this gets less of the budget, so that the holds stay a small part of its
/// life.
constexpr double busy_cores = 0.25;
constexpr auto tidying_interval = 10s;
constexpr std::size_t max_waiting_tallies = 2000;
/// An obstacle is reported only when nothing else of the target could be followed for this long.
constexpr auto obstacle_patience = 10s;

void record_hold(Seconds hold, HoldHistogram& holds) {
  const auto& bounds = HoldHistogram::bounds_seconds;
  ++holds.counts[std::lower_bound(bounds.begin(), bounds.end(), hold.count()) - bounds.begin()];
  holds.sum += hold;
}

}  // namespace

Worker::Worker(const ReplayOptions& options, const UsableCpus& cpus, std::shared_ptr<Mailbox> mailbox,
               std::uint64_t shift)
    : share_{options.budget},
      mailbox_{std::move(mailbox)},
      shift_{shift},
      follower_{options, cpus},
      spaces_{share_ * upkeep_share} {}

void Worker::adopt(FollowedTargets targets) {
  std::erase_if(targets_, [&](const auto& target) { return !targets.contains(target.first); });
  listed_.clear();
  for (auto& [id, processes] : targets) {
    Target& target = targets_[id];
    target.cores = 0;
    for (const FollowedProcess& process : processes) {
      listed_.insert(process.pid);
      target.cores += process.cores;
    }
    target.processes = std::move(processes);
  }
  // Shares of the cost, not turns, so that a target that is dear to follow takes nothing from the others.
  const auto need = [](const Target& target) { return std::min(1.0, target.cores / busy_cores); };
  double needs = 0;
  busy_targets_ = 0;
  for (const auto& [id, target] : targets_) {
    needs += need(target);
    busy_targets_ += target.cores >= idle_cores ? 1 : 0;
  }
  for (auto& [id, target] : targets_) target.share = share_ * need(target) / std::max(1.0, needs);
}

Worker::Targets::iterator Worker::next_target() {
  auto next = targets_.end();
  for (auto target = targets_.begin(); target != targets_.end(); ++target) {
    if (target->second.cores < idle_cores) continue;
    if (next == targets_.end() || target->second.due() < next->second.due()) next = target;
  }
  return next;
}

std::optional<Worker::Targets::iterator> Worker::await_turn() {
  std::unique_lock lock{mailbox_->mutex};
  while (mailbox_->shift == shift_) {
    if (auto targets = std::exchange(mailbox_->new_targets, std::nullopt)) {
      lock.unlock();
      adopt(std::move(*targets));
      lock.lock();
      continue;
    }
    const auto now = Clock::now();
    if (now >= next_tidying_) {
      lock.unlock();
      spaces_.trim();
      follower_.symbolizer().close_unused();
      next_tidying_ = now + tidying_interval;
      lock.lock();
      continue;
    }
    const auto next = next_target();
    const auto due =
        next == targets_.end() ? next_tidying_ : std::max(budget_.due(share_), next->second.due());
    if (due <= now) {
      mailbox_->work = {next->first, now, ::gettid()};
      return next;
    }
    mailbox_->worker_is_idle = due > std::max(budget_.due(share_), now + 20ms);
    mailbox_->changed.wait_until(lock, due);
  }
  return std::nullopt;
}

Result<Attempt> Worker::sample(Target& target) {
  const auto thread = target.picker.pick(target.processes, listed_, target.share, random_);
  if (!thread) return Attempt{.lost = "not_running"};
  auto attempt = spaces_.of(*thread).and_then([&](AddressSpace* space) -> Result<Attempt> {
    auto followed = follower_.attempt(*thread, *space, target.model, random_);
    // After an exec, the sample is of another program than the map.
    if (followed && followed->tally && followed->tally->executed < min_burst_instructions &&
        space->has_ended()) {
      followed->tally.reset();
      followed->lost = "exited";
    }
    return followed;
  });
  // A thread that is exiting gives many errors, even a denial: the kernel hands its files in /proc to root.
  if (!attempt && (has_vanished(attempt.error()) || has_exited(thread->stat.pid)))
    attempt = Attempt{.lost = "exited"};
  target.picker.settle(!attempt || attempt->tally);
  return attempt;
}

void Worker::post(std::uint64_t id, Target& target, Result<Attempt> attempt, Seconds cost) {
  const std::scoped_lock lock{mailbox_->mutex};
  ReplayHealth& health = mailbox_->health;
  health.cost += cost;
  if (mailbox_->shift != shift_) return;
  mailbox_->work.reset();
  ReplayYield& yield = mailbox_->yields[id];
  if (!attempt) {
    const Error& error = attempt.error();
    if (Clock::now() - target.last_tally > obstacle_patience) yield.obstacle = error;
    // CPU time that can't be followed still counts, against the coverage.
    const bool lasting = is_denial(error) || error.code == ENOTSUP;
    attempt = lasting ? Attempt{.tally = BurstTally{}} : Attempt{.lost = "error"};
  } else if (attempt->tally) {
    target.last_tally = Clock::now();
    yield.obstacle.reset();
  }
  if (attempt->hold) record_hold(*attempt->hold, health.holds);
  if (attempt->tally && yield.tallies.size() < max_waiting_tallies) {
    yield.tallies.push_back(std::move(*attempt->tally));
  } else {
    ++health.lost_samples[std::string{attempt->tally ? "queue_full" : attempt->lost}];
  }
}

void Worker::run() {
  Seconds spent = thread_cpu_time();
  while (const auto turn = await_turn()) {
    auto& [id, target] = **turn;
    const auto began = Clock::now();
    auto attempt = sample(target);
    const Seconds spent_before = std::exchange(spent, thread_cpu_time());
    const Seconds cost = spent - spent_before + (attempt ? attempt->harm : 0s);
    const double stretch = std::uniform_real_distribution{0.5, 1.5}(random_);
    budget_.spend(began, cost, stretch);
    // What is sure to fail again is tried no more often than what works.
    const Seconds own_cost = attempt ? cost : std::max<Seconds>(cost, 1ms);
    target.budget.spend(began, own_cost, stretch);
    // The worker's waiting is shared out too.
    const auto ended = Clock::now();
    target.rested = ended + (ended - began) * static_cast<int>(busy_targets_ - 1);
    post(id, target, std::move(attempt), cost);
  }
}

}  // namespace cachelens
