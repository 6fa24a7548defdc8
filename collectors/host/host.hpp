#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "cachelens/result.hpp"
#include "cachelens/snapshot.hpp"
#include "process/procfs.hpp"

namespace cachelens {

/// This machine, with `cpus` as `usable_cpus` gives it. On a hybrid CPU the caches are those of the
/// fastest kind of core. Sets an environment variable, so call it before any thread starts.
[[nodiscard]] Result<Host> detect_host();

/// The CPU time per second that the caller's cgroups allow, if they set a limit.
[[nodiscard]] std::optional<double> cpu_quota(const std::string& root = proc_root);

/// How many threads can run at once, given the caller's affinity and CPU quota. At least 1.
[[nodiscard]] std::uint32_t usable_cpus();

}  // namespace cachelens
