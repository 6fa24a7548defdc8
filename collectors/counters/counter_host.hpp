#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cachelens/result.hpp"
#include "cachelens/snapshot.hpp"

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
  [[nodiscard]] static Result<std::shared_ptr<CounterHost>> create(const CounterOptions& options);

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
};

}  // namespace cachelens
