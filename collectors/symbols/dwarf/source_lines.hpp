#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "cachelens/snapshot.hpp"
#include "symbols/dwarf/inlined_calls.hpp"
#include "symbols/dwarf/line_program.hpp"

namespace cachelens::dwarf {

/// Finds source lines in one file, reading only the units that are asked about.
class SourceLines {
 public:
  /// Both must outlive this.
  SourceLines(const ElfFile& elf, Allowance& allowance) : sections_{elf, allowance} {}

  /// For code inlined from a system header, this is the nearest call in the program's own files.
  [[nodiscard]] std::optional<SourceLine> find(std::uint64_t address);
  [[nodiscard]] std::size_t bytes() const;

 private:
  struct UnitCode {
    Range code;
    std::uint64_t unit_offset = 0;
  };
  struct OpenUnit {
    explicit OpenUnit(const Unit& header) : unit{header}, lines{unit} {}

    Unit unit;
    LineProgram lines;
    std::optional<InlinedCalls> calls;
  };

  [[nodiscard]] bool index_next_unit();
  [[nodiscard]] std::optional<SourceLine> find_in(std::uint64_t unit_offset, std::uint64_t address);

  Sections sections_;
  std::vector<UnitCode> index_;
  std::uint64_t next_unit_ = 0;
  std::map<std::uint64_t, OpenUnit> units_;
  std::size_t unit_bytes_ = 0;
};

}  // namespace cachelens::dwarf
