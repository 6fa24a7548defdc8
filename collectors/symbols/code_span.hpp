#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <string>

namespace cachelens {

/// Names are cut here when they are read.
inline constexpr std::size_t max_symbol_bytes = 4096;

/// Addresses around the one that was asked for, all of which have the same answer.
struct CodeSpan {
  std::uint64_t start = 0;
  std::uint64_t end = std::numeric_limits<std::uint64_t>::max();
  std::string name;  ///< empty between functions
};

}  // namespace cachelens
