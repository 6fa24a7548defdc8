#pragma once

#include <deque>
#include <optional>

#include "cachelens/advice.hpp"
#include "cachelens/counter_window.hpp"
#include "cachelens/observation.hpp"
#include "cachelens/replay_window.hpp"

namespace cachelens {

/// Turns the observations of one target into its snapshot.
class TargetHistory {
 public:
  using Span = ReplayWindow::Span;

  /// A target is idle while it has used less than `idle_cores` over the last `recent_period`.
  static constexpr double idle_cores = 0.01;
  static constexpr Seconds recent_period{5};

  TargetHistory(Host host, Span span);

  void add(Observation observation);
  /// All but the label and identity. A sliding history withholds the ratios of an idle target; a whole one
  /// speaks of all the time that it covers, so it keeps those of a program that has ended.
  [[nodiscard]] TargetSnapshot snapshot(const LineLookup& lines = {});

 private:
  struct Mark {
    Seconds when{};
    Seconds cpu{};
  };

  [[nodiscard]] std::optional<double> cpu_cores() const;
  void judge(TargetSnapshot& target, bool idle) const;

  Host host_;
  Span span_;
  ReplayWindow replay_;
  CounterWindow counters_;
  Advisor advisor_;
  Usage usage_;
  std::deque<Mark> marks_;  ///< the ends of the period that `cpu_cores` covers, and the ticks between
  std::uint32_t processes_ = 0;
  std::uint32_t threads_ = 0;
  std::optional<Hindrance> counter_hindrance_;
  std::optional<Hindrance> replay_hindrance_;
};

}  // namespace cachelens
