#include "symbols/go_table.hpp"

#include <array>

namespace cachelens {
namespace {

constexpr std::uint32_t go_1_18_magic = 0xfffffff0;
constexpr std::uint32_t go_1_20_magic = 0xfffffff1;

/// runtime.pcHeader. Offsets count from its own start.
struct Header {
  std::uint32_t magic;
  std::array<std::uint8_t, 4> sizes;
  std::uint64_t functions;
  std::uint64_t files;
  std::uint64_t text_start;
  std::uint64_t names_offset;
  std::array<std::uint64_t, 3> other_offsets;
  std::uint64_t rows_offset;
};

/// runtime.functab. One more row than there are functions marks the end of the last.
struct Row {
  std::uint32_t start;          ///< from the start of Go's text
  std::uint32_t record_offset;  ///< from the first row; the record's second word locates the name
};

}  // namespace

std::optional<CodeSpan> find_go_function(const ElfFile& elf, std::uint64_t address) {
  const auto* table = elf.section_named(".gopclntab");
  if (!table) table = elf.section_named(".data.rel.ro.gopclntab");
  if (!table) return std::nullopt;
  const auto& file = elf.file();
  const auto header = file.read_value<Header>(table->sh_offset);
  if (!header || (header->magic != go_1_18_magic && header->magic != go_1_20_magic)) return std::nullopt;

  const auto rows = table->sh_offset + header->rows_offset;
  const auto row = [&](std::uint64_t i) {
    return file.read_value<Row>(rows + i * sizeof(Row)).value_or(Row{});
  };
  std::uint64_t low = 0;
  std::uint64_t high = header->functions;
  std::uint64_t text = header->text_start;
  // Where the header leaves the start out, it is known only if Go's text fills the section.
  const auto* section = elf.section_named(".text");
  if (text == 0 && section && section->sh_size - row(high).start < 64) text = section->sh_addr;
  if (text == 0 || address < text + row(low).start || address >= text + row(high).start) return std::nullopt;
  while (high - low > 1) {
    const auto middle = low + (high - low) / 2;
    (text + row(middle).start <= address ? low : high) = middle;
  }

  const auto name = file.read_value<std::uint32_t>(rows + row(low).record_offset + sizeof(std::uint32_t));
  if (!name) return std::nullopt;
  return CodeSpan{text + row(low).start, text + row(high).start,
                  file.read_until(table->sh_offset + header->names_offset + *name, '\0', max_symbol_bytes)};
}

}  // namespace cachelens
