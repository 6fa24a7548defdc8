#pragma once

#include <chrono>
#include <csignal>
#include <initializer_list>

namespace cachelens {

/// Keeps signals waiting until they are asked for. Make it before any thread starts, so that all inherit
/// the mask.
class Signals {
 public:
  explicit Signals(std::initializer_list<int> numbers);

  /// The signal that came first, or 0 at the deadline.
  [[nodiscard]] int wait_until(std::chrono::steady_clock::time_point deadline) const;
  /// Forgets those that wait, and lets later ones take their usual course.
  void release() const;
  /// The mask from before, for a child to go back to.
  [[nodiscard]] const sigset_t& earlier_mask() const { return earlier_; }

 private:
  sigset_t kept_{};
  sigset_t earlier_{};
};

}  // namespace cachelens
