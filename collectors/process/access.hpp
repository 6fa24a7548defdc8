#pragma once

#include <sys/types.h>

#include "cachelens/result.hpp"
#include "process/denial.hpp"

namespace cachelens {

/// Makes the attempt on a process, or with 0 on the caller, and undoes it. Nothing is counted or read.
/// A denial comes explained.
[[nodiscard]] Result<> try_access(Privileged attempt, pid_t process);

}  // namespace cachelens
