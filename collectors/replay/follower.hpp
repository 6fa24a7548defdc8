#pragma once

#include <optional>
#include <string_view>

#include "cachelens/burst_tallier.hpp"
#include "replay/address_space.hpp"
#include "replay/cpu_visit.hpp"
#include "replay/host_timing.hpp"
#include "replay/loop_pace.hpp"
#include "replay/pace_spread.hpp"
#include "replay/replayer.hpp"
#include "replay/thread_picker.hpp"
#include "replay/watch_policy.hpp"
#include "replay/x86/clock_pages.hpp"
#include "symbols/symbolizer.hpp"

namespace cachelens {

/// What replay remembers of one target from sample to sample.
class TargetModel {
 public:
  /// The same thread gets the same core while there are few; a new one takes over the least recent.
  [[nodiscard]] KeptCore& core_of(pid_t thread, const CacheConfig& caches);

  WatchPolicy watching;
  PaceSpread paces;
  std::uint32_t failed_holds = 0;  ///< in a row

 private:
  std::vector<std::pair<pid_t, std::unique_ptr<KeptCore>>> cores_;  ///< the most recent last
};

struct Attempt {
  std::optional<BurstTally> tally;
  std::string_view lost;  ///< why there is none
  std::optional<Seconds> hold;
  Seconds harm{};  ///< what timers and traps cost the target, beyond the hold
};

/// Takes one sample of a thread, and follows it to a tally.
class Follower {
 public:
  Follower(const ReplayOptions& options, const UsableCpus& cpus);

  /// An error is one that would come again: a denial, or ENOTSUP for a 32-bit program.
  [[nodiscard]] Result<Attempt> attempt(const PickedThread& thread, AddressSpace& space, TargetModel& model,
                                        Random& random);
  [[nodiscard]] Symbolizer& symbolizer() { return symbolizer_; }

 private:
  class Visit;

  ReplayOptions options_;
  UsableCpus cpus_;
  std::optional<WatchCosts> watch_costs_;  ///< empty where lines can't be watched
  x86::Interpreter interpreter_;
  x86::ClockPages clock_;
  HostTiming timing_;
  LoopPace pace_;
  BurstTallier tallier_;
  Symbolizer symbolizer_;
  Clock::duration quickest_switch_ = std::chrono::microseconds{50};
};

}  // namespace cachelens
