#include "symbols/dwarf/unit.hpp"

#include <dwarf.h>

#include <span>

namespace cachelens::dwarf {
namespace {

constexpr std::uint64_t max_abbreviation_code = 1 << 14;
constexpr std::size_t max_attributes = 64;

Value Entry::*member_for(std::uint64_t attribute) {
  switch (attribute) {
    case DW_AT_sibling: return &Entry::sibling;
    case DW_AT_low_pc: return &Entry::low_pc;
    case DW_AT_high_pc: return &Entry::high_pc;
    case DW_AT_ranges: return &Entry::ranges;
    case DW_AT_call_file: return &Entry::call_file;
    case DW_AT_call_line: return &Entry::call_line;
    case DW_AT_stmt_list: return &Entry::line_program;
    case DW_AT_comp_dir: return &Entry::directory;
    case DW_AT_addr_base: return &Entry::address_base;
    case DW_AT_rnglists_base: return &Entry::range_list_base;
    case DW_AT_str_offsets_base: return &Entry::string_offset_base;
    default: return nullptr;
  }
}

bool is_address_index(Value value) {
  return value.form == DW_FORM_addrx || (value.form >= DW_FORM_addrx1 && value.form <= DW_FORM_addrx4);
}

bool is_string_index(Value value) {
  return value.form == DW_FORM_strx || (value.form >= DW_FORM_strx1 && value.form <= DW_FORM_strx4);
}

}  // namespace

Abbreviations::Abbreviations(Section& section, std::uint64_t offset, std::optional<std::uint64_t> last_code) {
  Cursor cursor{section, offset};
  for (auto code = cursor.uleb(); code != 0 && code < max_abbreviation_code; code = cursor.uleb()) {
    Layout layout{cursor.uleb(), cursor.byte() != 0, attributes_.size()};
    const bool wanted = !last_code || code == *last_code;
    for (auto name = cursor.uleb(), form = cursor.uleb(); form != 0;
         name = cursor.uleb(), form = cursor.uleb()) {
      const auto constant = form == DW_FORM_implicit_const ? cursor.sleb() : 0;
      if (++layout.count > max_attributes || attributes_.size() == max_rows) return;
      if (wanted) attributes_.push_back({member_for(name), form, constant});
    }
    if (!wanted) continue;
    if (code >= layouts_.size()) layouts_.resize(code + 1);
    layouts_[code] = layout;
    if (last_code) return;
  }
}

Entry Abbreviations::read_entry(Cursor& cursor, const Encoding& encoding) const {
  Entry entry;
  const auto code = cursor.uleb();
  if (code == 0) return entry;
  if (code >= layouts_.size() || layouts_[code].tag == 0) {
    cursor.fail();
    return entry;
  }
  const auto& layout = layouts_[code];
  entry.tag = layout.tag;
  entry.has_children = layout.has_children;
  for (const auto& attribute : std::span{attributes_}.subspan(layout.first, layout.count)) {
    const auto value = read_value(cursor, attribute.form, encoding);
    if (attribute.kept_in) entry.*attribute.kept_in = {value.number + attribute.constant, value.form};
  }
  return entry;
}

std::optional<Unit> Unit::read(Sections& sections, std::uint64_t offset) {
  Cursor cursor{sections.info, offset};
  Unit unit;
  unit.sections_ = &sections;
  unit.offset_ = offset;
  unit.encoding_ = read_encoding(cursor);
  const bool modern = unit.encoding_.version >= 5;
  const auto type = modern ? cursor.byte() : std::uint8_t{DW_UT_compile};
  if (modern) cursor.skip(1);  // the size of an address
  unit.abbreviations_offset_ = cursor.fixed(unit.encoding_.offset_bytes);
  if (!modern) cursor.skip(1);
  if (type == DW_UT_skeleton) cursor.skip(8);  // the id of its split unit
  if (!cursor) return std::nullopt;
  unit.first_entry_ = cursor.position();
  if (type != DW_UT_compile && type != DW_UT_skeleton) return unit;

  const Abbreviations first{sections.abbreviations, unit.abbreviations_offset_, unit.entries().uleb()};
  if (const auto root = first.read_entry(cursor, unit.encoding_); cursor) unit.root_ = root;
  return unit;
}

bool Unit::skip_children(Cursor& cursor, const Entry& entry) const {
  if (!entry.sibling || entry.sibling.form == DW_FORM_ref_addr) return false;
  cursor.skip_to(offset_ + entry.sibling.number);
  return true;
}

std::uint64_t Unit::indexed_offset(Section& section, Value base, std::uint64_t index) const {
  return Cursor{section, base.number + index * encoding_.offset_bytes}.fixed(encoding_.offset_bytes);
}

std::string Unit::text_of(Value value, Section& home) const {
  if (value.form == DW_FORM_string) return Cursor{home, value.number}.text();
  if (value.form == DW_FORM_strp) return Cursor{sections_->strings, value.number}.text();
  if (value.form == DW_FORM_line_strp) return Cursor{sections_->line_strings, value.number}.text();
  if (!is_string_index(value)) return {};
  const auto offset = indexed_offset(sections_->string_offsets, root_.string_offset_base, value.number);
  return Cursor{sections_->strings, offset}.text();
}

std::uint64_t Unit::indexed_address(std::uint64_t index) const {
  return Cursor{sections_->addresses, root_.address_base.number + index * 8}.fixed(8);
}

std::uint64_t Unit::address_of(Value value) const {
  return is_address_index(value) ? indexed_address(value.number) : value.number;
}

std::vector<Range> Unit::code_of(const Entry& entry) const {
  std::vector<Range> ranges;
  if (entry.ranges) {
    ranges = encoding_.version >= 5 ? read_range_list(entry.ranges) : read_ranges(entry.ranges.number);
  } else if (entry.low_pc && entry.high_pc) {
    const auto start = address_of(entry.low_pc);
    const bool absolute = entry.high_pc.form == DW_FORM_addr || is_address_index(entry.high_pc);
    ranges.push_back({start, absolute ? address_of(entry.high_pc) : start + entry.high_pc.number});
  }
  std::erase_if(ranges, [](Range range) { return is_discarded(range.start) || range.end <= range.start; });
  return ranges;
}

std::vector<Range> Unit::read_ranges(std::uint64_t offset) const {
  std::vector<Range> ranges;
  auto base = address_of(root_.low_pc);
  for (Cursor cursor{sections_->ranges, offset}; ranges.size() < max_rows;) {
    const Range range{cursor.fixed(8), cursor.fixed(8)};
    if (range.start == 0 && range.end == 0) break;
    if (range.start == ~0ULL) {
      base = range.end;
    } else {
      ranges.push_back({base + range.start, base + range.end});
    }
  }
  return ranges;
}

std::vector<Range> Unit::read_range_list(Value value) const {
  auto& section = sections_->range_lists;
  const auto offset =
      value.form == DW_FORM_rnglistx
          ? root_.range_list_base.number + indexed_offset(section, root_.range_list_base, value.number)
          : value.number;
  std::vector<Range> ranges;
  Cursor cursor{section, offset};
  const auto add_with_length = [&](std::uint64_t start) { ranges.push_back({start, start + cursor.uleb()}); };
  auto base = address_of(root_.low_pc);
  while (ranges.size() < max_rows) {
    switch (cursor.byte()) {
      case DW_RLE_base_addressx: base = indexed_address(cursor.uleb()); break;
      case DW_RLE_base_address: base = cursor.fixed(8); break;
      case DW_RLE_offset_pair: ranges.push_back({base + cursor.uleb(), base + cursor.uleb()}); break;
      case DW_RLE_start_end: ranges.push_back({cursor.fixed(8), cursor.fixed(8)}); break;
      case DW_RLE_start_length: add_with_length(cursor.fixed(8)); break;
      case DW_RLE_startx_length: add_with_length(indexed_address(cursor.uleb())); break;
      case DW_RLE_startx_endx:
        ranges.push_back({indexed_address(cursor.uleb()), indexed_address(cursor.uleb())});
        break;
      default: return ranges;
    }
  }
  return ranges;
}

}  // namespace cachelens::dwarf
