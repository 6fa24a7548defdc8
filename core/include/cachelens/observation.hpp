#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cachelens/burst_tally.hpp"
#include "cachelens/counter_interval.hpp"
#include "cachelens/snapshot.hpp"

namespace cachelens {

/// Why a source of figures gives none for a target.
struct Hindrance {
  enum class Kind : std::uint8_t {
    absent,       ///< the host has no such source, or it is turned off
    denied,       ///< more privilege would clear it
    unsupported,  ///< it can't follow this target
    passing,      ///< it may clear by itself
  };
  Kind kind = Kind::passing;
  std::string message;
};

/// All that the collectors saw of one target in one tick.
struct Observation {
  Seconds now{};  ///< from any fixed origin
  std::uint32_t processes = 0;
  std::uint32_t threads = 0;
  Usage used;  ///< since the last tick
  CounterInterval counted;
  std::vector<BurstTally> tallies;
  std::optional<Hindrance> counter_hindrance;
  std::optional<Hindrance> replay_hindrance;
};

}  // namespace cachelens
