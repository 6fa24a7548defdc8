#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "symbols/code_span.hpp"
#include "symbols/elf_file.hpp"

namespace cachelens {

/// An index by address of the functions in an ELF file's symtab, or else its dynsym. It takes four bytes
/// a function; sizes and names stay in the file.
class SymbolTable {
 public:
  /// A table past these limits is treated as empty.
  static constexpr std::uint64_t max_symbols = 4'000'000;
  static constexpr std::uint64_t max_functions = 1'500'000;

  /// `elf` must outlive the table.
  explicit SymbolTable(const ElfFile& elf);

  /// The name is as the linker knew it.
  [[nodiscard]] CodeSpan find(std::uint64_t address) const;
  [[nodiscard]] std::size_t bytes() const;

 private:
  template <typename Visit>
  void for_each_function(Visit visit) const;
  void build();
  [[nodiscard]] std::uint64_t start_of(std::size_t entry) const;
  [[nodiscard]] std::size_t first_entry_after(std::uint64_t address) const;
  [[nodiscard]] std::optional<Elf64_Sym> symbol_of(std::size_t entry) const;
  [[nodiscard]] std::uint64_t end_of(const Elf64_Sym& symbol, std::size_t entry) const;
  [[nodiscard]] std::string name_of(const Elf64_Sym& symbol) const;

  const ElfFile& elf_;
  Elf64_Shdr symbols_{};
  Elf64_Shdr names_{};
  std::uint64_t code_start_ = 0;
  std::uint64_t code_bytes_ = 0;
  // Code is cut into buckets of 2^offset_bits_ bytes. An entry holds a function's offset in its bucket
  // above its index in the file's table, so sorting a bucket's entries sorts them by address.
  unsigned index_bits_ = 0;
  unsigned offset_bits_ = 0;
  std::vector<std::uint32_t> entries_;
  std::vector<std::uint32_t> bucket_ends_;  ///< in `entries_`
};

}  // namespace cachelens
