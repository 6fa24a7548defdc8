#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "cachelens/result.hpp"

namespace cachelens {

/// One line of /proc/PID/maps.
struct Mapping {
  std::uint64_t start = 0;
  std::uint64_t end = 0;
  std::uint64_t offset = 0;
  dev_t device = 0;
  std::uint64_t inode = 0;  ///< 0 for private anonymous memory
  bool readable = false;
  bool writable = false;
  bool executable = false;
  bool shared = false;
  std::string path;  ///< as the kernel prints it: empty, `[heap]`, `/usr/bin/x`, `/tmp/y (deleted)`

  [[nodiscard]] bool contains(std::uint64_t address) const { return start <= address && address < end; }
  bool operator==(const Mapping&) const = default;
};

/// The mappings in `text`, by rising address.
[[nodiscard]] Result<std::vector<Mapping>> parse_mappings(std::string_view text);

}  // namespace cachelens
