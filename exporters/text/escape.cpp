#include "text/escape.hpp"

#include <fmt/core.h>

#include <charconv>
#include <cstdint>

#include "text/utf8.hpp"

namespace cachelens {
namespace {

/// Controls, and the characters that are invisible or change the direction of what follows.
bool is_hidden(char32_t code) {
  return code < 0x20 || (code >= 0x7f && code <= 0x9f) || code == 0x61c ||
         (code >= 0x200b && code <= 0x200f) || (code >= 0x2028 && code <= 0x202e) ||
         (code >= 0x2060 && code <= 0x2069) || code == 0xfeff;
}

/// FNV-1a, which is the same on every host and in every version, as a label must be.
std::uint32_t stable_hash(std::string_view text) {
  std::uint32_t hash = 2166136261;
  for (const char byte : text) hash = (hash ^ static_cast<unsigned char>(byte)) * 16777619;
  return hash;
}

}  // namespace

std::string printable(std::string_view raw) {
  std::string text;
  text.reserve(raw.size());
  while (!raw.empty()) {
    const auto character = first_character(raw);
    if (character && !is_hidden(character->code) && !raw.starts_with("\\x")) {
      text += raw.substr(0, character->bytes);
      raw.remove_prefix(character->bytes);
    } else {
      text += fmt::format("\\x{:02x}", static_cast<unsigned char>(raw.front()));
      raw.remove_prefix(1);
    }
  }
  return text;
}

std::string from_printable(std::string_view text) {
  std::string raw;
  while (!text.empty()) {
    unsigned char byte = 0;
    const bool escape = text.size() >= 4 && text.starts_with("\\x") &&
                        std::from_chars(text.data() + 2, text.data() + 4, byte, 16).ptr == text.data() + 4;
    raw += escape ? static_cast<char>(byte) : text.front();
    text.remove_prefix(escape ? 4 : 1);
  }
  return raw;
}

std::string printable_capped(std::string_view raw, std::size_t max_bytes) {
  std::string text = printable(raw.substr(0, max_bytes + 4));
  if (text.size() <= max_bytes) return text;
  const std::string suffix = fmt::format("~{:08x}", stable_hash(raw));
  std::size_t kept = max_bytes - suffix.size();
  while (is_continuation(text[kept])) --kept;
  return text.substr(0, kept) + suffix;
}

std::string html_escaped(std::string_view raw) {
  std::string html;
  for (const char byte : printable(raw)) {
    switch (byte) {
      case '&': html += "&amp;"; break;
      case '<': html += "&lt;"; break;
      case '>': html += "&gt;"; break;
      case '"': html += "&quot;"; break;
      case '\'': html += "&#39;"; break;
      default: html += byte;
    }
  }
  return html;
}

}  // namespace cachelens
