#pragma once

#include <algorithm>
#include <charconv>
#include <optional>
#include <string_view>

// Scanning the text of the kernel's files.
namespace cachelens {

inline constexpr std::string_view blanks = " \t\n";

/// Empty unless all of `text` is a number that fits.
template <typename Number>
[[nodiscard]] std::optional<Number> whole_number(std::string_view text, int base = 10) {
  Number value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base);
  if (error != std::errc{} || end != text.data() + text.size()) return std::nullopt;
  return value;
}

/// Removes the first word from `text`, and gives it. Empty when none is left.
inline std::string_view take_word(std::string_view& text, std::string_view separators = blanks) {
  // A plain loop, since find_first_of makes a call to memchr for each character.
  const auto separates = [&](char letter) {
    return std::find(separators.begin(), separators.end(), letter) != separators.end();
  };
  const auto first = std::find_if_not(text.begin(), text.end(), separates);
  const auto last = std::find_if(first, text.end(), separates);
  text = {last, text.end()};
  return {first, last};
}

/// Removes the first word from `text`, and gives its value.
template <typename Number>
std::optional<Number> take_number(std::string_view& text, int base = 10) {
  return whole_number<Number>(take_word(text), base);
}

}  // namespace cachelens
