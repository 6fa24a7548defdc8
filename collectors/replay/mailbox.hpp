#pragma once

#include <condition_variable>
#include <map>
#include <mutex>
#include <vector>

#include "replay/clock.hpp"
#include "replay/followed.hpp"
#include "replay/replayer.hpp"

namespace cachelens {

/// A target that uses less CPU than this is not sampled.
inline constexpr double idle_cores = 0.002;

/// The processes of each target, by its id.
using FollowedTargets = std::map<std::uint64_t, std::vector<FollowedProcess>>;

/// All that the tick thread and the replay worker share. Nobody holds the lock across a system call.
struct Mailbox {
  std::mutex mutex;
  std::condition_variable changed;

  // Written by the tick thread.
  std::optional<FollowedTargets> new_targets;
  bool worker_is_idle = false;  ///< so that it must be woken for them
  std::uint64_t shift = 0;      ///< a worker ends once this is no longer the one that it began with
  std::optional<std::uint64_t> wanted_back;  ///< the shift whose symbols a final report needs

  // Written by the worker.
  std::map<std::uint64_t, ReplayYield> yields;
  ReplayHealth health;
  struct Work {
    std::uint64_t target = 0;
    Clock::time_point began;
    pid_t worker = 0;
  };
  std::optional<Work> work;
};

}  // namespace cachelens
