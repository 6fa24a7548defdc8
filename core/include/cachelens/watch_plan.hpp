#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <optional>
#include <random>
#include <span>

#include "cachelens/burst.hpp"
#include "cachelens/burst_tally.hpp"

// A burst can't tell how long a line waits for a use that lies beyond it. A debug register can. There are
// four, of 8 bytes each, so half a 64-byte line is watched.
namespace cachelens {

struct WatchedWord {
  std::uint64_t address = 0;
  std::uint32_t foreseen_traps = 0;  ///< that the burst itself will cause
};

struct WatchPlan {
  std::array<WatchedWord, 4> words;  ///< among them the one touched last
  std::uint32_t waiting_lines = 0;
  std::uint32_t instruction = 0;  ///< that touched it last

  [[nodiscard]] std::uint32_t foreseen_traps() const;
};

/// Picks at random one of the lines that the first half of `accesses` touches and the second doesn't.
/// Quick enough to call while a thread is held.
[[nodiscard]] std::optional<WatchPlan> plan_watch(std::span<const Access> accesses, std::mt19937_64& random);

struct Trap {
  std::uint64_t address = 0;
  std::chrono::nanoseconds thread_time{};
};

/// What the traps say, given the thread's time when the watch ended and what one trap costs it.
/// Empty if they are not those that the burst foresaw, so that it can't be told which was the next use.
[[nodiscard]] std::optional<WatchResult> read_traps(const WatchPlan& plan, std::span<const Trap> traps,
                                                    std::chrono::nanoseconds ended,
                                                    std::chrono::nanoseconds trap_cost);

}  // namespace cachelens
