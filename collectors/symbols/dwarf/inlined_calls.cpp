#include "symbols/dwarf/inlined_calls.hpp"

#include <dwarf.h>

#include <algorithm>

namespace cachelens::dwarf {
namespace {

constexpr std::size_t max_inline_depth = 256;

bool is_type(const Entry& entry) {
  return entry.tag == DW_TAG_structure_type || entry.tag == DW_TAG_class_type ||
         entry.tag == DW_TAG_union_type || entry.tag == DW_TAG_enumeration_type;
}

}  // namespace

InlinedCalls::InlinedCalls(const Unit& unit) : unit_{unit} {
  const auto abbreviations = unit.abbreviations();
  // Types are most of a unit, and hold code only when they are local to a function, as lambdas are.
  std::uint64_t depth_in_function = 0;
  for (auto cursor = unit.entries();
       cursor.is_before(unit.encoding().end) && functions_.size() < max_rows / 2;) {
    const auto position = cursor.position();
    const auto entry = abbreviations.read_entry(cursor, unit.encoding());
    const bool is_function = entry.tag == DW_TAG_subprogram;
    if (is_function) {
      for (const auto range : unit.code_of(entry)) functions_.push_back({range, position});
    }
    if (depth_in_function == 0 && is_type(entry) && unit.skip_children(cursor, entry)) continue;
    if (entry.has_children && (is_function || depth_in_function > 0)) ++depth_in_function;
    if (entry.tag == 0 && depth_in_function > 0) --depth_in_function;
  }
}

std::vector<Place> InlinedCalls::leading_to(std::uint64_t address) const {
  const auto has_address = [&](Range range) { return range.contains(address); };
  const auto function = std::ranges::find_if(functions_, has_address, &Subprogram::code);
  if (function == functions_.end()) return {};

  const auto abbreviations = unit_.abbreviations();
  std::vector<Place> calls;
  Cursor cursor{unit_.sections().info, function->position};
  std::int64_t depth = 0;
  do {
    const auto entry = abbreviations.read_entry(cursor, unit_.encoding());
    if (entry.tag == DW_TAG_inlined_subroutine) {
      if (std::ranges::any_of(unit_.code_of(entry), has_address)) {
        calls.push_back({entry.call_file.number, entry.call_line.number});
        if (!entry.has_children) break;
        depth = 0;  // further calls can only be inside this one
      } else if (unit_.skip_children(cursor, entry)) {
        continue;
      }
    }
    depth += entry.tag == 0 ? -1 : int{entry.has_children};
  } while (depth > 0 && cursor && calls.size() < max_inline_depth);
  std::ranges::reverse(calls);
  return calls;
}

}  // namespace cachelens::dwarf
