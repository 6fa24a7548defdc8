#pragma once

#include <cstdint>

#include "symbols/dwarf/section.hpp"

namespace cachelens::dwarf {

/// What the start of a unit or line program says about it.
struct Encoding {
  std::uint64_t end = 0;
  unsigned offset_bytes = 4;
  unsigned version = 0;
};

/// Fails the cursor on a version that is not known.
[[nodiscard]] Encoding read_encoding(Cursor& cursor);

/// An attribute as it is stored. For a string in place, the number is its position.
struct Value {
  std::uint64_t number = 0;
  std::uint16_t form = 0;  ///< 0 if the attribute is missing

  explicit operator bool() const { return form != 0; }
};

/// Fails the cursor on a form that is not known, since nothing after it can be found.
[[nodiscard]] Value read_value(Cursor& cursor, std::uint64_t form, const Encoding& encoding);

}  // namespace cachelens::dwarf
