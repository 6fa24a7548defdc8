#pragma once

#include <cstdint>
#include <optional>

#include "symbols/code_span.hpp"
#include "symbols/elf_file.hpp"

namespace cachelens {

/// The function at `address` in the table that Go's runtime keeps for stack traces, which stripping leaves
/// in place. Knows the layout of Go 1.18 and later. The table is sorted, so it is searched in the file.
[[nodiscard]] std::optional<CodeSpan> find_go_function(const ElfFile& elf, std::uint64_t address);

}  // namespace cachelens
