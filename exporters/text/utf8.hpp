#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <string_view>

namespace cachelens {

struct Character {
  char32_t code = 0;
  std::size_t bytes = 1;
};

[[nodiscard]] constexpr bool is_continuation(char byte) { return (byte & 0xc0) == 0x80; }

/// The character that `text`, which isn't empty, starts with; nothing if it starts with invalid UTF-8.
[[nodiscard]] constexpr std::optional<Character> first_character(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text.front());
  if (lead < 0x80) return Character{lead, 1};
  const std::size_t bytes = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
  if (lead < 0xc2 || lead > 0xf4 || text.size() < bytes) return std::nullopt;
  char32_t code = lead & (0x7f >> bytes);
  for (const char byte : text.substr(1, bytes - 1)) {
    if (!is_continuation(byte)) return std::nullopt;
    code = code << 6 | (byte & 0x3f);
  }
  constexpr std::array<char32_t, 3> smallest{0x80, 0x800, 0x10000};
  const bool surrogate = code >= 0xd800 && code <= 0xdfff;
  if (code < smallest[bytes - 2] || code > 0x10ffff || surrogate) return std::nullopt;
  return Character{code, bytes};
}

}  // namespace cachelens
