#pragma once

#include "cachelens/counter_interval.hpp"
#include "cachelens/snapshot.hpp"

namespace cachelens {

/// The recent counter intervals of one target, and the figures that they support.
class CounterWindow {
 public:
  /// A sliding window forgets old intervals; a report's keeps them all. Totals never forget.
  enum class Span : std::uint8_t { sliding, whole };

  CounterWindow(const Host& host, Span span);

  /// Adds one tick. `now` runs from any fixed origin.
  void add(Seconds now, const CounterInterval& interval);
  [[nodiscard]] Figures figures() const;
  [[nodiscard]] CounterTotals totals() const;

 private:
  CounterTotals totals_;
};

}  // namespace cachelens
