#pragma once

#include <fcntl.h>

#include <cstddef>
#include <string>

#include "cachelens/result.hpp"
#include "kernel/descriptor.hpp"

namespace cachelens {

/// Opens `path`, relative to `directory`, close-on-exec.
[[nodiscard]] Result<Descriptor> open_file(const std::string& path, int flags = O_RDONLY,
                                           int directory = AT_FDCWD);

/// Reads a whole file. One longer than `max_bytes` is refused with EFBIG.
[[nodiscard]] Result<std::string> read_file(const std::string& path, int directory = AT_FDCWD,
                                            std::size_t max_bytes = 1 << 20);

}  // namespace cachelens
