#pragma once

#include <memory>
#include <vector>

#include "cachelens/counter_interval.hpp"
#include "cachelens/counter_scaling.hpp"
#include "counters/program.hpp"

namespace cachelens {

struct StarvedGroup {
  const ProgramGroup* group;
  bool hopeless;
};

/// Sums one target's readings over its threads or CPUs, and turns them into intervals. Scaling the sum
/// gives a thread that ran too briefly for some group's turn the rates of the others.
class Tally {
 public:
  explicit Tally(std::shared_ptr<const Program> program);

  [[nodiscard]] const Program& program() const { return *program_; }
  [[nodiscard]] const std::shared_ptr<const Program>& shared_program() const { return program_; }
  /// Where readings of the program's group at `index` are added.
  [[nodiscard]] GroupReading& group(std::size_t index) { return groups_[index].reading; }
  void add_counted(std::chrono::nanoseconds time) { counted_ += time; }
  /// Tells it that counters have been opened, so that a software event that doesn't happen reads 0.
  void mark_open() { opened_ = true; }

  /// Adds all that has come in since the last call to `interval`.
  void drain(CounterInterval& interval);
  /// The groups that are waiting in vain for the counters.
  [[nodiscard]] std::vector<StarvedGroup> starved() const;

 private:
  struct Group {
    GroupReading reading;
    GroupScaler scaler;
  };

  [[nodiscard]] std::optional<std::chrono::nanoseconds> residence(std::optional<std::size_t> core) const;

  std::shared_ptr<const Program> program_;
  std::vector<Group> groups_;
  std::chrono::nanoseconds counted_{};
  bool opened_ = false;
};

}  // namespace cachelens
