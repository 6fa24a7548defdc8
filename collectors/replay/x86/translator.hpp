#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "replay/x86/classify.hpp"
#include "replay/x86/emitter.hpp"

namespace cachelens::x86 {

/// A run of instructions of which only the last can branch. It doesn't depend on the code's address.
struct Translation {
  std::vector<Op> ops;
  std::vector<Traits> traits;
  std::size_t code_bytes = 0;
};

class Translator {
 public:
  static constexpr std::size_t max_instructions = 48;
  static constexpr std::size_t max_code_bytes = max_instructions * ZYDIS_MAX_INSTRUCTION_LENGTH;

  Translator();

  /// Translates the block at the start of `code`. It has no instructions if the first is invalid or cut off.
  /// Valid until the next call.
  [[nodiscard]] const Translation& translate(std::span<const std::uint8_t> code);
  /// The names in the rules that Zydis doesn't know.
  [[nodiscard]] const std::vector<std::string_view>& unmatched_names() const { return unmatched_names_; }

 private:
  /// Two instructions can share a mnemonic, as the string and the vector `movsd` do.
  using Choices = std::array<const Rule*, 2>;

  void decode(std::span<const std::uint8_t> code);
  [[nodiscard]] Context context_of(std::size_t ordinal) const;
  void emit(std::size_t ordinal, std::int32_t end_offset);

  ZydisDecoder decoder_{};
  std::vector<Choices> rules_;
  std::vector<std::string_view> unmatched_names_;
  std::vector<Decoded> decoded_;
  Translation block_;
};

}  // namespace cachelens::x86
