#pragma once

#include <random>
#include <unordered_set>
#include <vector>

#include "process/procfs.hpp"
#include "replay/clock.hpp"

namespace cachelens {

using Random = std::mt19937_64;

struct PickedThread {
  pid_t pid = 0;  ///< a child's, if the thread belongs to one
  TaskStat stat;
};

/// Picks the threads of one process in proportion to the CPU time that they use, those that live for only a
/// moment and the children that nobody has listed included.
class ThreadPicker {
 public:
  /// Listing threads may take `census_share` of a core.
  ThreadPicker(pid_t pid, double census_share) : pid_{pid}, census_share_{census_share} {}

  /// `cores` is what the process and its unlisted children have used lately. Children in `listed` are
  /// picked through pickers of their own, or belong to another target. Empty if none seems to run.
  [[nodiscard]] std::optional<PickedThread> pick(const TaskStat& first_thread, double cores,
                                                 const std::unordered_set<pid_t>& listed, Random& random);
  /// The thread was picked, and didn't run.
  void demote(pid_t thread);

 private:
  struct Thread {
    pid_t id = 0;
    Seconds cpu{};
    double cores = 0;
  };

  void take_census(double cores);
  [[nodiscard]] Thread* find(pid_t thread);
  [[nodiscard]] bool is_unlisted_descendant(pid_t pid, const std::unordered_set<pid_t>& listed) const;
  [[nodiscard]] std::optional<PickedThread> pick_known(const TaskStat& first_thread, Random& random);
  [[nodiscard]] std::optional<PickedThread> pick_newborn(const std::unordered_set<pid_t>& listed,
                                                         Random& random);

  pid_t pid_;
  double census_share_;
  std::vector<Thread> threads_;  ///< by id
  double known_cores_ = 0;
  std::optional<Clock::time_point> last_census_;
  Clock::time_point next_census_;
  Clock::time_point earliest_census_;  ///< that the budget allows, should the last one seem out of date
};

}  // namespace cachelens
