#pragma once

#include <array>
#include <optional>
#include <vector>

#include "replay/records.hpp"

namespace cachelens {

/// Measures how fast a loop really runs. A burst shows which registers count in step with the instructions;
/// two samples then show how far those registers moved in a known time.
class LoopPace {
 public:
  using Values = std::array<std::optional<std::uint64_t>, 16>;

  LoopPace() = default;
  LoopPace(const LoopPace&) = delete;
  LoopPace& operator=(const LoopPace&) = delete;
  ~LoopPace() { clear(); }

  void add(std::uint32_t executed, const Values& registers);
  /// Nanoseconds an instruction between two samples, the later of which began the burst.
  [[nodiscard]] std::optional<float> between(const TimerRecord& earlier, const TimerRecord& later,
                                             std::chrono::nanoseconds sample_cost) const;
  /// Wipes the target's values.
  void clear();

 private:
  struct Checkpoint {
    std::uint32_t executed = 0;
    std::uint16_t known = 0;
    std::array<std::uint64_t, 16> values{};
  };
  struct Counter {
    double slope = 0;  ///< per instruction; 0 for a register that never changes
    double smallest_step = 0;
  };
  [[nodiscard]] std::optional<Counter> counter_in(unsigned index) const;

  std::array<Checkpoint, 128> checkpoints_{};
  std::size_t count_ = 0;
};

}  // namespace cachelens
