#pragma once

#include <vector>

#include "counters/tally.hpp"
#include "perf/group.hpp"

namespace cachelens {

/// The descriptors that counters may hold, so that the rest of the agent always has its own.
struct DescriptorBudget {
  std::size_t limit = 0;
  std::size_t used = 0;

  [[nodiscard]] std::size_t left() const { return limit - used; }
};

/// A program's groups on one thread and all that it starts, or on one CPU for a cgroup.
class CounterSet {
 public:
  /// Fails with EMFILE if the budget, which must outlive the set, has no room.
  [[nodiscard]] static Result<CounterSet> open(const Program& program, EventScope scope,
                                               DescriptorBudget& budget);

  /// Adds what has been counted since the last call, and gives the CPU time that it covers.
  std::chrono::nanoseconds collect(Tally& tally);

 private:
  struct Group {
    std::size_t index;  ///< in the program
    PerfGroup events;
  };
  struct GiveBack {
    std::size_t descriptors;
    void operator()(DescriptorBudget* budget) const { budget->used -= descriptors; }
  };

  std::vector<Group> groups_;
  std::unique_ptr<DescriptorBudget, GiveBack> lease_{nullptr, GiveBack{0}};
};

}  // namespace cachelens
