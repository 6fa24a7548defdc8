#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "symbols/dwarf/unit.hpp"

namespace cachelens::dwarf {

/// A line of one of a unit's files.
struct Place {
  std::uint64_t file = 1;
  std::uint64_t line = 1;
};

/// A unit's table from addresses to lines, which is stored as a program that lists the rows. It is run once
/// to note places from which to resume, so that a lookup runs only a short stretch.
class LineProgram {
 public:
  /// `unit` must outlive the program.
  explicit LineProgram(const Unit& unit);

  [[nodiscard]] std::optional<Place> find(std::uint64_t address) const;
  /// Empty if the file is not known.
  [[nodiscard]] std::string path_of(std::uint64_t file) const;
  [[nodiscard]] std::size_t bytes() const;

 private:
  struct File {
    Value name;
    std::uint64_t directory = 0;
  };
  struct Row {
    std::uint64_t address = 0;
    Place place;
    bool ends_sequence = false;
  };
  struct Stretch {
    Row first;
    std::uint64_t end_address = 0;
    std::uint64_t resume_at = 0;
  };

  void read_header(Cursor& cursor);
  [[nodiscard]] std::vector<File> read_file_table(Cursor& cursor) const;
  void read_old_file_tables(Cursor& cursor);
  void note_stretches(Cursor cursor);
  /// Runs the program until it gives a row.
  [[nodiscard]] bool advance(Cursor& cursor, Row& row) const;

  const Unit& unit_;
  Encoding encoding_;
  std::uint64_t instruction_bytes_ = 1;
  std::int8_t line_base_ = 0;
  std::uint8_t line_range_ = 0;
  std::vector<std::uint8_t> operand_counts_;  ///< of the standard opcodes
  std::vector<File> directories_;
  std::vector<File> files_;
  std::vector<Stretch> stretches_;
};

}  // namespace cachelens::dwarf
