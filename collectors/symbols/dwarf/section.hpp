#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "symbols/elf_file.hpp"

// Reads just enough DWARF (versions 2 to 5) to find source lines, through small windows on the file.
// libdw needs whole sections in memory: mapped, where truncating the file kills the reader, or copied.
namespace cachelens::dwarf {

/// The most rows that any one table may take; further ones are left out.
inline constexpr std::size_t max_rows = 1 << 17;

/// The CPU time that one file's debug information may take: a second, which each lookup tops up by 10 ms.
/// A file that overdraws it is not read again.
class Allowance {
 public:
  /// These say whether any is left.
  [[nodiscard]] bool begin_lookup();
  [[nodiscard]] bool remains();
  [[nodiscard]] bool end_lookup() { return remains(); }

 private:
  static constexpr std::chrono::nanoseconds full = std::chrono::seconds{1};
  std::chrono::nanoseconds left_ = full;
  std::chrono::nanoseconds last_reading_{};
};

/// The bytes of a debug section, inflated if it is compressed with zlib. A missing one is empty.
class Section {
 public:
  /// Both must outlive the section.
  Section(const ElfFile& elf, std::string_view name, Allowance& allowance);
  ~Section();

  [[nodiscard]] std::uint64_t size() const { return size_; }
  [[nodiscard]] std::size_t bytes() const;

  /// Null past the end, and once the allowance is spent.
  [[nodiscard]] const std::uint8_t* at(std::uint64_t position) {
    if (position - window_start_ >= window_.size() && !move_window(position)) return nullptr;
    return &window_[position - window_start_];
  }

 private:
  class Inflater;
  [[nodiscard]] bool move_window(std::uint64_t position);

  const RegularFile& file_;
  Allowance& allowance_;
  std::uint64_t file_offset_ = 0;
  std::uint64_t size_ = 0;
  std::unique_ptr<Inflater> inflater_;
  std::uint64_t window_start_ = 0;
  std::vector<std::uint8_t> window_;
};

/// Reads values in turn. After a failure it is false, and every value is 0.
class Cursor {
 public:
  Cursor(Section& section, std::uint64_t position) : section_{&section}, position_{position} {}

  explicit operator bool() const { return good_; }
  [[nodiscard]] Section& section() const { return *section_; }
  [[nodiscard]] std::uint64_t position() const { return position_; }
  [[nodiscard]] bool is_before(std::uint64_t end) const { return good_ && position_ < end; }
  void fail() { good_ = false; }
  /// Never moves backwards, so every loop over a cursor ends.
  void skip(std::uint64_t bytes) { good_ = good_ && !__builtin_add_overflow(position_, bytes, &position_); }
  void skip_to(std::uint64_t position) { position >= position_ ? skip(position - position_) : fail(); }

  std::uint8_t byte() {
    const auto* found = good_ ? section_->at(position_++) : nullptr;
    good_ = found != nullptr;
    return good_ ? *found : 0;
  }

  /// A little-endian number of up to eight bytes.
  std::uint64_t fixed(unsigned bytes) {
    std::uint64_t value = 0;
    for (unsigned i = 0; i < bytes; ++i) value |= std::uint64_t{byte()} << (8 * i);
    return value;
  }

  std::uint64_t uleb() { return leb(false); }
  /// In two's complement.
  std::uint64_t sleb() { return leb(true); }
  /// Up to the next zero byte, cut at PATH_MAX.
  std::string text();

 private:
  std::uint64_t leb(bool is_signed) {
    std::uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
      const std::uint64_t part = byte();
      value |= (part & 0x7f) << shift;
      if (part < 0x80) return is_signed && part >= 0x40 ? value | ~std::uint64_t{0x7f} << shift : value;
    }
    fail();
    return 0;
  }

  Section* section_;
  std::uint64_t position_;
  bool good_ = true;
};

struct Sections {
  Sections(const ElfFile& elf, Allowance& allowance);
  [[nodiscard]] std::size_t bytes() const;

  Section info, abbreviations, lines, strings, line_strings, string_offsets, addresses, ranges, range_lists;
};

}  // namespace cachelens::dwarf
