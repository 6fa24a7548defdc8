#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

// Setting text in a terminal's columns. All input is `printable` already.
namespace cachelens {

[[nodiscard]] std::size_t columns_of(std::string_view text);

/// At most `columns` wide; text that was cut ends in `..`.
[[nodiscard]] std::string clipped(std::string_view text, std::size_t columns);
/// Exactly `columns` wide.
[[nodiscard]] std::string left_aligned(std::string_view text, std::size_t columns);
[[nodiscard]] std::string right_aligned(std::string_view text, std::size_t columns);

using Lines = std::vector<std::string>;

/// Breaks at spaces. Each line starts with `indent`; a word too long for a line is clipped.
[[nodiscard]] Lines wrapped(std::string_view text, std::size_t columns, std::string_view indent = {});

void append(Lines& lines, const Lines& more);
/// Each line without its trailing spaces, and with a newline.
[[nodiscard]] std::string joined(const Lines& lines);

}  // namespace cachelens
