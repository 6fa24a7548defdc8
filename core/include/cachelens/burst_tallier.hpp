#pragma once

#include <functional>

#include "cachelens/burst_caches.hpp"

namespace cachelens {

/// Turns bursts into tallies. One serves all targets.
class BurstTallier {
 public:
  using Locate = std::function<CodeLocation(std::uint64_t address)>;

  BurstTallier(const CacheConfig& caches, CoreSpeed speed)
      : caches_{caches}, line_bytes_{caches.line_bytes}, speed_{speed} {}

  /// Fills in all but the sample's location, the measured pace and the watch.
  [[nodiscard]] BurstTally tally(const Burst& burst, KeptCore& core, const Locate& locate);

 private:
  BurstCaches caches_;
  std::uint32_t line_bytes_;
  CoreSpeed speed_;
};

}  // namespace cachelens
