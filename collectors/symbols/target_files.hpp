#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

#include "process/mappings.hpp"
#include "symbols/elf_file.hpp"

// Finds the files that describe a target's code, without being led to anyone else's.
namespace cachelens {

/// The mapping's path without the kernel's ` (deleted)`.
[[nodiscard]] std::string mapped_path(const Mapping& mapping);

/// The very file behind a mapping, whatever its path names now.
[[nodiscard]] Result<RegularFile> open_mapped_file(pid_t pid, const Mapping& mapping);

/// The separate debug file of `binary`, by build id or debug link. It must match the binary, and belong to
/// the binary's owner unless it is in the host's /usr/lib/debug.
[[nodiscard]] std::optional<ElfFile> find_debug_file(pid_t pid, const Mapping& mapping,
                                                     const ElfFile& binary);

/// /tmp/perf-PID.map as the process sees it, if it is its user's and was written in its lifetime.
[[nodiscard]] Result<RegularFile> open_perf_map(pid_t pid);

}  // namespace cachelens
