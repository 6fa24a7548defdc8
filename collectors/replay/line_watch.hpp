#pragma once

#include <chrono>
#include <vector>

#include "cachelens/watch_plan.hpp"
#include "replay/sampler.hpp"

namespace cachelens {

/// What being watched costs a thread on this machine.
struct WatchCosts {
  std::chrono::nanoseconds trap{};
  double copy_slowdown = 1;  ///< of `rep movsb`, anywhere in the thread, while a register is armed
};

/// Debug registers on half a line of a thread. The kernel handles their traps and sends no signal, and each
/// turns itself off at the first trap that the burst did not foresee.
class LineWatch {
 public:
  /// Tries a watch on the calling thread. An error if there are no debug registers.
  [[nodiscard]] static Result<WatchCosts> measure_costs();

  /// Call while the thread is held. The traps go to the sampler's ring, so it must have been stopped.
  [[nodiscard]] static Result<LineWatch> arm(pid_t thread, const WatchPlan& plan, const Sampler& sampler);

  struct Outcome {
    std::vector<Trap> traps;
    std::chrono::nanoseconds thread_time{};  ///< for which it was armed
  };
  /// Sleeps until the line's next use, or for `limit` at most, and disarms.
  [[nodiscard]] Outcome finish(Sampler& sampler, std::chrono::nanoseconds limit,
                               std::chrono::nanoseconds trap_cost) &&;

 private:
  std::vector<PerfEvent> words_;
};

}  // namespace cachelens
