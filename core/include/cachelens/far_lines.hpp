#pragma once

#include <cstdint>
#include <span>

#include "cachelens/burst_tally.hpp"
#include "cachelens/reuse_stack.hpp"

namespace cachelens {

/// An LRU stack of the lines that a thread's bursts have touched. It stays small at any footprint by keeping
/// only the lines whose hash falls in a shrinking range, and scaling distances to match.
class FarLines {
 public:
  /// `lines` are one burst's, in the order of their first touch; those from `counted` on are tallied.
  FarSample add(std::span<const std::uint64_t> lines, std::size_t counted, std::uint32_t line_bytes);

 private:
  [[nodiscard]] bool keeps(std::uint64_t line) const;
  void halve();

  ReuseStack stack_;
  std::uint32_t shift_ = 0;  ///< one line in 2^shift is kept
  std::uint32_t bursts_ = 0;
};

}  // namespace cachelens
