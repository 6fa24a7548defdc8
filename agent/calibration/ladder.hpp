#pragma once

#include <vector>

#include "cachelens/threshold_table.hpp"
#include "calibration/operations.hpp"

namespace cachelens {

/// Times `operation` at rising sizes, until threads have won three times running or `limit` is up.
/// The work is done in a child process, since nothing else can stop a library call that overruns.
[[nodiscard]] Result<std::vector<Trial>> climb_ladder(const Operation& operation, const Workbench& bench,
                                                      Seconds limit);

/// Whether so many threads get a CPU each just now. It takes a tenth of a second at most.
[[nodiscard]] bool cpus_are_free(std::uint32_t cpus);

}  // namespace cachelens
