#pragma once

#include <memory>
#include <span>

#include "cachelens/burst_tally.hpp"
#include "cachelens/function.hpp"
#include "cachelens/snapshot.hpp"

namespace cachelens {

/// The recent bursts of one target, and the figures that they support.
class ReplayWindow {
 public:
  /// A sliding window forgets old bursts; a report's keeps them all, thinned evenly.
  enum class Span : std::uint8_t { sliding, whole };

  ReplayWindow(Host host, Span span);
  ReplayWindow(ReplayWindow&&) noexcept;
  ReplayWindow& operator=(ReplayWindow&&) noexcept;
  ~ReplayWindow();

  /// Adds one tick: its bursts, and the CPU time that the target used in it. `now` runs from any fixed
  /// origin.
  void add(Seconds now, const Usage& used, std::span<const BurstTally> tallies);
  /// Cheap to call every tick: the figures are worked out again only when enough has changed, or when
  /// `lines` is given.
  [[nodiscard]] const ReplaySummary& summary(const LineLookup& lines = {});

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace cachelens
