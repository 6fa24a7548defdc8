#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cachelens/result.hpp"
#include "cachelens/snapshot.hpp"
#include "counters/process_counters.hpp"
#include "counters/self_check.hpp"

namespace cachelens {

struct CounterOptions {
  std::vector<std::string> events;    ///< as given to --event
  std::size_t max_descriptors = 512;  ///< for all targets together
  bool hardware = true;               ///< false counts `events` alone
};

/// Fails if a name is no event, which is the user's mistake. Opens nothing.
[[nodiscard]] Result<> check_event_names(const std::vector<std::string>& names);

/// What this machine can count, and what all targets share. Made once, and used by one thread.
class CounterHost {
 public:
  /// Identifies the CPU and tries each event on the calling thread. Fails only as `check_event_names`
  /// does: an event that can't be counted here is left out and reported.
  [[nodiscard]] static Result<std::shared_ptr<CounterHost>> create(const CounterOptions& options,
                                                                   const Machine& machine = read_machine());

  /// Why no hardware figure can be had.
  [[nodiscard]] std::optional<Outage> outage() const;
  /// For `Health::dropped_events`.
  [[nodiscard]] CountByReason dropped_events() const;
  /// For the log at start-up: one sentence for each event that was left out, saying why.
  [[nodiscard]] std::vector<std::string> notes() const;
  /// For `Health::attach_failures`: threads left uncounted so far.
  [[nodiscard]] CountByReason attach_failures() const;
  /// When false, `TargetCounters` does nothing, and its inputs need not be gathered.
  [[nodiscard]] bool counts_anything() const;

  /// What targets are to open. It is replaced when groups have to shrink.
  [[nodiscard]] const std::shared_ptr<const Program>& program() const { return program_; }
  [[nodiscard]] std::vector<DroppedEvent> dropped() const;

 private:
  friend class TargetCounters;
  using Clock = std::chrono::steady_clock;

  void admit(NamedEvent event);
  void set_plans(std::vector<CorePlan> plans);
  /// Splits the current program's groups, if one of those that are starved can't run as it is.
  void relieve(const std::vector<StarvedGroup>& starved, Clock::time_point now);
  /// Tries whole groups again after a while, since whoever held the counters may have let go.
  void regrow(Clock::time_point now);

  bool has_pmu_ = false;
  bool wants_hardware_ = false;
  std::optional<Error> kernel_denial_;  ///< why only user mode is counted
  CheckedPlans at_start_;
  std::vector<NamedEvent> named_;
  std::shared_ptr<const Program> program_;
  std::optional<Clock::time_point> shrunk_;
  SharedCounting shared_;
};

}  // namespace cachelens
