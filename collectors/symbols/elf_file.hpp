#pragma once

#include <elf.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "symbols/regular_file.hpp"

namespace cachelens {

/// The headers of a 64-bit little-endian ELF file. A file whose section table is missing, cut short or
/// beyond `max_sections` has no sections; one that claims bytes past the end of the file has type SHT_NULL.
class ElfFile {
 public:
  static constexpr std::size_t max_sections = 1024;
  static constexpr std::size_t max_segments = 256;

  [[nodiscard]] static Result<ElfFile> open(Result<RegularFile> file);

  [[nodiscard]] const RegularFile& file() const { return file_; }
  /// These give null unless the section has bytes in the file.
  [[nodiscard]] const Elf64_Shdr* section_named(std::string_view name) const;
  [[nodiscard]] const Elf64_Shdr* section_of_type(std::uint32_t type) const;
  [[nodiscard]] const std::vector<Elf64_Shdr>& sections() const { return sections_; }
  /// The link-time address of the code at `offset` in the file.
  [[nodiscard]] std::optional<std::uint64_t> address_of(std::uint64_t offset) const;
  /// In hexadecimal; empty if there is none.
  [[nodiscard]] std::string build_id() const;

 private:
  explicit ElfFile(RegularFile file) : file_{std::move(file)} {}
  void read_segments(const Elf64_Ehdr& header);
  void read_sections(const Elf64_Ehdr& header);

  RegularFile file_;
  std::vector<Elf64_Phdr> code_segments_;
  std::vector<Elf64_Shdr> sections_;
  std::string section_names_;
};

}  // namespace cachelens
