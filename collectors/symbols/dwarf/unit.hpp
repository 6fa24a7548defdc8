#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "symbols/dwarf/form.hpp"

namespace cachelens::dwarf {

struct Range {
  std::uint64_t start = 0;
  std::uint64_t end = 0;

  [[nodiscard]] bool contains(std::uint64_t address) const { return start <= address && address < end; }
};

/// Linkers move the code that they discard to address 0, where it would overlap real code, or to -1 or -2.
[[nodiscard]] inline bool is_discarded(std::uint64_t address) { return address == 0 || address >= ~1ULL; }

/// A debugging information entry, with the attributes that lead to lines.
struct Entry {
  std::uint64_t tag = 0;  ///< 0 ends a list of children
  bool has_children = false;
  Value sibling, low_pc, high_pc, ranges, call_file, call_line;
  Value line_program, directory, address_base, range_list_base, string_offset_base;
};

/// The layouts of a unit's entries.
class Abbreviations {
 public:
  /// Reads the table at `offset` as far as `last_code`, or all of it.
  Abbreviations(Section& section, std::uint64_t offset, std::optional<std::uint64_t> last_code = {});

  [[nodiscard]] Entry read_entry(Cursor& cursor, const Encoding& encoding) const;

 private:
  struct Attribute {
    Value Entry::*kept_in;
    std::uint64_t form;
    std::uint64_t constant;
  };
  struct Layout {
    std::uint64_t tag = 0;
    bool has_children = false;
    std::size_t first = 0;  ///< in `attributes_`
    std::size_t count = 0;
  };

  std::vector<Layout> layouts_;  ///< by code
  std::vector<Attribute> attributes_;
};

/// A compilation unit: its header and first entry, which say how to read the rest.
class Unit {
 public:
  /// Empty past the last unit.
  [[nodiscard]] static std::optional<Unit> read(Sections& sections, std::uint64_t offset);

  [[nodiscard]] Sections& sections() const { return *sections_; }
  [[nodiscard]] const Encoding& encoding() const { return encoding_; }
  [[nodiscard]] const Entry& root() const { return root_; }
  [[nodiscard]] Cursor entries() const { return {sections_->info, first_entry_}; }
  [[nodiscard]] Abbreviations abbreviations() const {
    return {sections_->abbreviations, abbreviations_offset_};
  }

  /// Moves a cursor that has just read `entry` past its children, if the entry says where they end.
  [[nodiscard]] bool skip_children(Cursor& cursor, const Entry& entry) const;
  /// `home` is the section that the value was read from.
  [[nodiscard]] std::string text_of(Value value, Section& home) const;
  [[nodiscard]] std::vector<Range> code_of(const Entry& entry) const;

 private:
  [[nodiscard]] std::uint64_t address_of(Value value) const;
  [[nodiscard]] std::uint64_t indexed_address(std::uint64_t index) const;
  [[nodiscard]] std::uint64_t indexed_offset(Section& section, Value base, std::uint64_t index) const;
  [[nodiscard]] std::vector<Range> read_ranges(std::uint64_t offset) const;
  [[nodiscard]] std::vector<Range> read_range_list(Value value) const;

  Sections* sections_ = nullptr;
  std::uint64_t offset_ = 0;
  Encoding encoding_;
  std::uint64_t abbreviations_offset_ = 0;
  std::uint64_t first_entry_ = 0;
  Entry root_;
};

}  // namespace cachelens::dwarf
