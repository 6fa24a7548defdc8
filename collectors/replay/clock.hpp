#pragma once

#include <chrono>
#include <ctime>

#include "cachelens/snapshot.hpp"

namespace cachelens {

/// CLOCK_MONOTONIC, which the perf records are stamped with too.
using Clock = std::chrono::steady_clock;

/// The CPU time that the calling thread has used.
[[nodiscard]] inline Seconds thread_cpu_time() {
  timespec time{};
  ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds{time.tv_sec} + std::chrono::nanoseconds{time.tv_nsec};
}

}  // namespace cachelens
