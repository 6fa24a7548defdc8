#pragma once

#include <chrono>
#include <ctime>

namespace cachelens {

[[nodiscard]] inline std::chrono::nanoseconds time_on(clockid_t clock) {
  timespec now{};
  ::clock_gettime(clock, &now);
  return std::chrono::seconds{now.tv_sec} + std::chrono::nanoseconds{now.tv_nsec};
}

/// Good to a few milliseconds, and several times cheaper to read than the steady clock.
[[nodiscard]] inline std::chrono::nanoseconds coarse_time() { return time_on(CLOCK_MONOTONIC_COARSE); }

}  // namespace cachelens
