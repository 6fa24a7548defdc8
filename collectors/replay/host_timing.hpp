#pragma once

#include <chrono>

#include "cachelens/dataflow.hpp"

namespace cachelens {

/// What replay's sense of time rests on. Measured on the calling thread, in about two milliseconds.
struct HostTiming {
  CoreSpeed core;
  /// What a timer sample takes from the thread: a microsecond on bare metal, ten times that in some VMs.
  std::chrono::nanoseconds sample_cost{5000};

  [[nodiscard]] static HostTiming measure();
};

}  // namespace cachelens
