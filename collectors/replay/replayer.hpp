#pragma once

#include <sys/types.h>

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "cachelens/burst_tally.hpp"
#include "cachelens/function.hpp"
#include "cachelens/result.hpp"
#include "cachelens/snapshot.hpp"

namespace cachelens {

struct ReplayOptions {
  double budget = 0.007;  ///< share of one core, for all targets together
  std::chrono::microseconds hold{500};
  CacheConfig caches;
};

struct ReplayProcess {
  pid_t pid = 0;
  std::uint64_t start_ticks = 0;  ///< from /proc/PID/stat; with the pid it names one process for good
  Seconds cpu{};                  ///< used in the last tick, by it and by children that were never listed
};

struct ReplayTarget {
  std::uint64_t id = 0;  ///< never used again for another target
  std::vector<ReplayProcess> processes;
};

/// What replay has found out about a target since it was last asked.
struct ReplayYield {
  std::vector<BurstTally> tallies;
  /// Why there are none: EACCES or EPERM for a denial, ENOTSUP for code that replay can't follow,
  /// ETIMEDOUT for a target that was set aside because reading it blocks.
  std::optional<Error> obstacle;
};

struct ReplayHealth {
  HoldHistogram holds;
  Seconds cost{};
  CountByReason lost_samples;
};

/// Owns the replay worker. Its methods are for the tick thread, and never wait for a target.
class Replayer {
 public:
  /// Fails with ENOTSUP on other processors than x86-64, and with the kernel's errno if it can't sample.
  [[nodiscard]] static Result<std::unique_ptr<Replayer>> start(const ReplayOptions& options);
  ~Replayer();

  /// Replaces the set of targets. Call it every tick.
  void follow(const std::vector<ReplayTarget>& targets);
  [[nodiscard]] ReplayYield take(std::uint64_t target);
  [[nodiscard]] ReplayHealth health() const;
  /// Ends sampling, and gives a way to find source lines for a final report.
  [[nodiscard]] LineLookup stop();

 private:
  struct State;
  explicit Replayer(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace cachelens
