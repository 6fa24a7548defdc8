#pragma once

#include <cstdint>
#include <vector>

// Short loops whose effect on the CPU is known.
namespace cachelens {

/// What one round does.
enum class Loop : std::uint8_t {
  countdown,      ///< two instructions
  branches,       ///< takes a branch that can't be predicted
  l2_loads,       ///< loads a line that L1D has dropped
  memory_loads,   ///< loads a line that no cache holds
  scalar_double,  ///< one floating-point addition, as do the next three
  single_128,
  single_256,
  single_512,
  sve,
};

class KnownLoops {
 public:
  static constexpr std::uint64_t rounds = 2048;

  KnownLoops();

  /// Whether this CPU has the loop's instructions.
  [[nodiscard]] static bool can_run(Loop loop);
  /// Puts the caches in the state that `run` needs. Not to be counted.
  void prepare(Loop loop) const;
  void run(Loop loop) const;

 private:
  /// The lines form one cycle in random order, which no prefetcher follows.
  struct alignas(64) Line {
    const Line* next = nullptr;
  };

  std::vector<Line> lines_;
};

/// Executes exactly two instructions for each round.
void count_down(std::uint64_t rounds);

}  // namespace cachelens
