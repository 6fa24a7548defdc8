#pragma once

#include <chrono>
#include <optional>
#include <vector>

#include "replay/records.hpp"

namespace cachelens {

/// What the records so far say about a thread's latest sample. Pure.
class SampleHistory {
 public:
  void add(const ReplayRecord& record);

  [[nodiscard]] const std::optional<TimerRecord>& latest() const { return latest_; }
  /// The sample before the latest, if the thread stayed on its CPU between them.
  [[nodiscard]] const std::optional<TimerRecord>& earlier() const { return earlier_; }
  /// How soon after the latest sample the thread was preempted, if nothing else has happened since.
  [[nodiscard]] std::optional<Clock::duration> preempted_after() const { return preempted_after_; }
  [[nodiscard]] std::uint32_t samples() const { return samples_; }
  [[nodiscard]] std::uint32_t switches() const { return switches_; }

 private:
  std::optional<TimerRecord> latest_;
  std::optional<TimerRecord> earlier_;
  std::optional<Clock::duration> preempted_after_;
  bool last_was_sample_ = false;
  std::uint32_t samples_ = 0;
  std::uint32_t switches_ = 0;
};

/// The timers on one thread, for one sample. Nothing stays on the thread once this is destroyed.
class Sampler {
 public:
  /// A second sample is taken this long before the one that wakes us, to measure a loop's pace.
  static constexpr std::chrono::microseconds lead{80};

  /// The sample is due after `delay` of the thread's CPU time. With a short one there is no second sample.
  [[nodiscard]] static Result<Sampler> open(pid_t thread, std::chrono::microseconds delay);

  /// Starts the timers, and sleeps until there is a sample, the thread has gone, or `deadline`.
  [[nodiscard]] Result<> await(Clock::time_point deadline);
  [[nodiscard]] const SampleHistory& history() const { return history_; }
  /// How often the timers were due until they gave a sample.
  [[nodiscard]] std::uint32_t periods() const;
  [[nodiscard]] std::uint32_t timers() const { return early_ ? 2 : 1; }
  /// False once the thread has been on any CPU since `await` returned.
  [[nodiscard]] bool thread_is_still() const { return !ring_.has_news(); }
  /// Runs the stopped timers again while we sleep, and gives the address of each sample.
  [[nodiscard]] std::vector<std::uint64_t> survey(Clock::duration duration);
  [[nodiscard]] std::uint32_t switches() const { return history_.switches() + surveyed_switches_; }
  /// Stops the timers, and leaves the ring empty.
  void stop();

  /// The ring and its owner, which a line watch shares.
  [[nodiscard]] Ring& ring() { return ring_; }
  [[nodiscard]] const PerfEvent& event() const { return leader_; }

 private:
  Sampler(PerfEvent leader, std::optional<PerfEvent> early, Ring ring, std::chrono::nanoseconds period)
      : leader_{std::move(leader)}, early_{std::move(early)}, ring_{std::move(ring)}, period_{period} {}
  void drain();

  PerfEvent leader_;
  std::optional<PerfEvent> early_;
  Ring ring_;
  std::chrono::nanoseconds period_;
  SampleHistory history_;
  std::uint32_t surveyed_switches_ = 0;
};

}  // namespace cachelens
