#include "cachelens/counter_window.hpp"

namespace cachelens {

CounterWindow::CounterWindow(const Host&, Span) {}

void CounterWindow::add(Seconds, const CounterInterval& interval) {
  for (const auto& [name, count] : interval.events) totals_.events[name] += count;
}

Figures CounterWindow::figures() const { return {}; }

CounterTotals CounterWindow::totals() const { return totals_; }

}  // namespace cachelens
