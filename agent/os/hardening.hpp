#pragma once

#include <cstddef>

#include "cachelens/result.hpp"

namespace cachelens {

/// What a command does beyond measuring.
struct Duties {
  bool binds_low_port = false;
  bool writes_file = false;
};

/// Makes the process non-dumpable, gives up for good each capability that it doesn't need, and raises its
/// descriptor limit. Call it before any thread starts, and after forking a command.
[[nodiscard]] Result<> harden(Duties duties);

[[nodiscard]] std::size_t descriptor_limit();

}  // namespace cachelens
