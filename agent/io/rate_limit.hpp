#pragma once

#include <algorithm>
#include <chrono>

namespace cachelens {

/// Allows `burst` events at once, and then one in each `period`.
class RateLimit {
 public:
  using Clock = std::chrono::steady_clock;

  RateLimit(int burst, Clock::duration period) : period_{period}, credit_{burst * period} {}

  [[nodiscard]] bool allow(Clock::time_point now) {
    const auto paid_until = std::max(paid_until_, now) + period_;
    if (paid_until > now + credit_) return false;
    paid_until_ = paid_until;
    return true;
  }

 private:
  Clock::duration period_;
  Clock::duration credit_;
  Clock::time_point paid_until_;
};

}  // namespace cachelens
