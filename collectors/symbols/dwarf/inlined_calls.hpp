#pragma once

#include <cstdint>
#include <vector>

#include "symbols/dwarf/line_program.hpp"
#include "symbols/dwarf/unit.hpp"

namespace cachelens::dwarf {

/// An index of a unit's functions, for finding the calls that were inlined into them.
class InlinedCalls {
 public:
  /// `unit` must outlive the index.
  explicit InlinedCalls(const Unit& unit);

  /// The calls that lead to the code at `address`, from the innermost.
  [[nodiscard]] std::vector<Place> leading_to(std::uint64_t address) const;
  [[nodiscard]] std::size_t bytes() const { return functions_.capacity() * sizeof(Subprogram); }

 private:
  struct Subprogram {
    Range code;
    std::uint64_t position = 0;
  };

  const Unit& unit_;
  std::vector<Subprogram> functions_;
};

}  // namespace cachelens::dwarf
