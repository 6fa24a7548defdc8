#include "process/background_reads.hpp"

#include <pthread.h>

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <system_error>
#include <thread>
#include <unordered_set>
#include <utility>
#include <vector>

namespace cachelens {
namespace {

using Clock = std::chrono::steady_clock;

/// When the queue has not moved for this long, every thread is taken to be stuck.
constexpr std::chrono::milliseconds stall{10};

}  // namespace

struct BackgroundReads::Shared {
  std::mutex mutex;
  std::condition_variable work_came;
  std::condition_variable all_answered;
  std::deque<std::pair<pid_t, Read>> queue;
  std::unordered_set<pid_t> unanswered;
  std::unordered_set<pid_t> awaited;
  std::vector<Completion> done;
  Clock::time_point last_taken;
  std::size_t threads = 0;
  std::size_t idle_threads = 0;
  bool closed = false;

  void work() {
    ::pthread_setname_np(::pthread_self(), "proc-reader");
    std::unique_lock lock{mutex};
    // One idle thread is enough to keep.
    while (!closed && (!queue.empty() || idle_threads == 1)) {
      work_came.wait(lock, [&] { return closed || !queue.empty(); });
      if (closed) break;
      const auto [pid, read] = std::move(queue.front());
      queue.pop_front();
      last_taken = Clock::now();
      --idle_threads;
      lock.unlock();
      Completion completion = read();
      lock.lock();
      ++idle_threads;
      done.push_back(std::move(completion));
      unanswered.erase(pid);
      if (awaited.erase(pid) != 0 && awaited.empty()) all_answered.notify_one();
    }
    --idle_threads;
    --threads;
  }

  /// The caller holds the mutex.
  static void keep_queue_moving(const std::shared_ptr<Shared>& self) {
    if (self->queue.empty()) return;
    if (self->idle_threads > 0) return self->work_came.notify_all();
    if (self->threads == max_threads || Clock::now() - self->last_taken < stall) return;
    try {
      std::thread{[self] { self->work(); }}.detach();  // a stuck thread could never be joined
      ++self->threads;
      ++self->idle_threads;
    } catch (const std::system_error&) {
      // Out of threads: the reads stay queued for the next try.
    }
  }
};

BackgroundReads::BackgroundReads() : shared_{std::make_shared<Shared>()} {}

BackgroundReads::~BackgroundReads() {
  if (!shared_) return;
  const std::scoped_lock lock{shared_->mutex};
  shared_->closed = true;
  shared_->work_came.notify_all();
}

bool BackgroundReads::submit(pid_t pid, Read read) {
  const std::scoped_lock lock{shared_->mutex};
  if (!shared_->unanswered.insert(pid).second) return false;
  shared_->awaited.insert(pid);
  shared_->queue.emplace_back(pid, std::move(read));
  return true;
}

void BackgroundReads::collect(std::chrono::milliseconds patience) {
  std::unique_lock lock{shared_->mutex};
  const auto deadline = Clock::now() + patience;
  do {
    Shared::keep_queue_moving(shared_);
  } while (!shared_->all_answered.wait_until(lock, std::min(deadline, Clock::now() + stall), [&] {
    return shared_->awaited.empty();
  }) && Clock::now() < deadline);
  shared_->awaited.clear();
  const std::vector<Completion> done = std::exchange(shared_->done, {});
  lock.unlock();
  for (const Completion& completion : done) completion();
}

}  // namespace cachelens
