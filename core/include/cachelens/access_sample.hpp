#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace cachelens {

/// Evenly spaced stretches of a series of accesses, in about a megabyte. A short series is kept whole.
class AccessSample {
 public:
  void offer(std::uint64_t position, bool missed) {
    if ((offered_++ & skipped_bits_) == 0) keep(position, missed);
  }

  [[nodiscard]] std::span<const std::uint64_t> positions() const { return positions_; }
  [[nodiscard]] bool missed(std::size_t index) const { return missed_[index] != 0; }

 private:
  void keep(std::uint64_t position, bool missed);

  std::vector<std::uint64_t> positions_;
  std::vector<std::uint8_t> missed_;
  std::uint64_t offered_ = 0;
  std::uint64_t skipped_bits_ = 0;  ///< an access is kept if its number has none of these
};

}  // namespace cachelens
