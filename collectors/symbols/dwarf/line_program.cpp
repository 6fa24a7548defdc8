#include "symbols/dwarf/line_program.hpp"

#include <dwarf.h>

#include <filesystem>

namespace cachelens::dwarf {
namespace {

constexpr std::size_t rows_per_stretch = 512;
constexpr std::size_t max_files = 1 << 15;

/// Reads a string in place; false for the empty one that ends a list.
bool read_name(Cursor& cursor, Value& name) {
  name = read_value(cursor, DW_FORM_string, {});
  return cursor && cursor.position() > name.number + 1;
}

}  // namespace

LineProgram::LineProgram(const Unit& unit) : unit_{unit} {
  if (!unit.root().line_program) return;
  Cursor cursor{unit.sections().lines, unit.root().line_program.number};
  read_header(cursor);
  if (line_range_ != 0) note_stretches(cursor);
}

void LineProgram::read_header(Cursor& cursor) {
  encoding_ = read_encoding(cursor);
  if (encoding_.version >= 5) cursor.skip(2);  // the sizes of an address and a segment
  const auto header_bytes = cursor.fixed(encoding_.offset_bytes);
  const auto program = cursor.position() + header_bytes;
  instruction_bytes_ = cursor.byte();
  cursor.skip(encoding_.version >= 4 ? 2 : 1);  // operations per instruction; whether rows are statements
  line_base_ = static_cast<std::int8_t>(cursor.byte());
  line_range_ = cursor.byte();
  operand_counts_.resize(std::max<std::size_t>(cursor.byte(), 1));
  for (std::size_t opcode = 1; opcode < operand_counts_.size(); ++opcode)
    operand_counts_[opcode] = cursor.byte();
  if (encoding_.version >= 5) {
    directories_ = read_file_table(cursor);
    files_ = read_file_table(cursor);
  } else {
    read_old_file_tables(cursor);
  }
  cursor.skip_to(program);
}

std::vector<LineProgram::File> LineProgram::read_file_table(Cursor& cursor) const {
  std::vector<std::pair<std::uint64_t, std::uint64_t>> columns(cursor.byte());
  for (auto& column : columns) column = {cursor.uleb(), cursor.uleb()};
  const auto count = cursor.uleb();
  if (count > max_files) cursor.fail();
  std::vector<File> files;
  while (cursor && files.size() < count) {
    auto& file = files.emplace_back();
    for (const auto& [content, form] : columns) {
      const auto value = read_value(cursor, form, encoding_);
      if (content == DW_LNCT_path) file.name = value;
      if (content == DW_LNCT_directory_index) file.directory = value.number;
    }
  }
  return files;
}

/// Before version 5, both tables count from 1.
void LineProgram::read_old_file_tables(Cursor& cursor) {
  directories_.resize(1);
  files_.resize(1);
  for (Value name; directories_.size() < max_files && read_name(cursor, name);)
    directories_.push_back({name});
  for (Value name; files_.size() < max_files && read_name(cursor, name);) {
    files_.push_back({name, cursor.uleb()});
    cursor.uleb();  // time
    cursor.uleb();  // size
  }
}

bool LineProgram::advance(Cursor& cursor, Row& row) const {
  if (row.ends_sequence) row = {};
  const std::uint64_t first_special = operand_counts_.size();
  const auto special_step = [&](std::uint64_t opcode) {
    return (opcode - first_special) / line_range_ * instruction_bytes_;
  };
  while (cursor.is_before(encoding_.end)) {
    const std::uint64_t opcode = cursor.byte();
    if (opcode >= first_special) {
      row.address += special_step(opcode);
      row.place.line += line_base_ + (opcode - first_special) % line_range_;
      return true;
    }
    switch (opcode) {
      case 0: {
        const auto length = cursor.uleb();
        const auto end = cursor.position() + length;
        const auto extended = cursor.byte();
        if (extended == DW_LNE_set_address) row.address = cursor.fixed(8);
        cursor.skip_to(end);
        row.ends_sequence = extended == DW_LNE_end_sequence;
        if (row.ends_sequence) return true;
        break;
      }
      case DW_LNS_copy: return true;
      case DW_LNS_advance_pc: row.address += cursor.uleb() * instruction_bytes_; break;
      case DW_LNS_const_add_pc: row.address += special_step(255); break;
      case DW_LNS_fixed_advance_pc: row.address += cursor.fixed(2); break;
      case DW_LNS_advance_line: row.place.line += cursor.sleb(); break;
      case DW_LNS_set_file: row.place.file = cursor.uleb(); break;
      default:
        for (int i = 0; i < operand_counts_[opcode]; ++i) cursor.uleb();
    }
  }
  return false;
}

void LineProgram::note_stretches(Cursor cursor) {
  std::size_t rows = 0;  // in this sequence
  bool discarded = false;
  for (Row row; stretches_.size() < max_rows / 4 && advance(cursor, row);
       rows = row.ends_sequence ? 0 : rows + 1) {
    if (rows == 0) discarded = is_discarded(row.address);
    if (discarded) continue;
    if (rows > 0) stretches_.back().end_address = row.address;
    if (rows % rows_per_stretch == 0 && !row.ends_sequence)
      stretches_.push_back({row, row.address, cursor.position()});
  }
}

std::optional<Place> LineProgram::find(std::uint64_t address) const {
  for (const auto& stretch : stretches_) {
    if (!Range{stretch.first.address, stretch.end_address}.contains(address)) continue;
    Cursor cursor{unit_.sections().lines, stretch.resume_at};
    auto place = stretch.first.place;
    for (Row row = stretch.first; advance(cursor, row) && row.address <= address;) place = row.place;
    return place;
  }
  return std::nullopt;
}

std::string LineProgram::path_of(std::uint64_t file) const {
  if (file >= files_.size()) return {};
  auto& sections = unit_.sections();
  std::filesystem::path path = unit_.text_of(files_[file].name, sections.lines);
  if (path.empty()) return {};
  const auto put_under = [&](Value directory, Section& home) {
    if (path.is_relative()) path = unit_.text_of(directory, home) / path;
  };
  const auto directory = files_[file].directory;
  if (directory != 0 && directory < directories_.size())
    put_under(directories_[directory].name, sections.lines);
  // Directory 0 is the one in which the compiler ran.
  if (encoding_.version >= 5 && !directories_.empty()) {
    put_under(directories_[0].name, sections.lines);
  } else {
    put_under(unit_.root().directory, sections.info);
  }
  return path.lexically_normal();
}

std::size_t LineProgram::bytes() const {
  return (directories_.capacity() + files_.capacity()) * sizeof(File) +
         stretches_.capacity() * sizeof(Stretch);
}

}  // namespace cachelens::dwarf
