#pragma once

#include <cstddef>
#include <string>
#include <string_view>

// Names are raw bytes that a target's owner chose. These functions keep them mere text.
namespace cachelens {

/// Valid UTF-8 that is safe on a terminal. Invalid bytes, control characters and those that reorder or
/// hide text become `\xNN`, as does a backslash before an `x`; so different names stay different.
[[nodiscard]] std::string printable(std::string_view raw);

/// The inverse of `printable`.
[[nodiscard]] std::string from_printable(std::string_view text);

/// `printable`, in at most `max_bytes` (16 or more). A longer name is cut, and ends in a hash of the whole.
[[nodiscard]] std::string printable_capped(std::string_view raw, std::size_t max_bytes);

/// `printable`, for an element's content or a quoted attribute.
[[nodiscard]] std::string html_escaped(std::string_view raw);

}  // namespace cachelens
