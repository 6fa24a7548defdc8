#pragma once

#include <fmt/format.h>

#include <ostream>
#include <string_view>

namespace cachelens {

/// Set beside each type whose `to_string` serves `fmt` and `operator<<`.
template <typename T>
inline constexpr bool has_to_string = false;

template <typename T>
concept Printable = has_to_string<T>;

template <Printable T>
std::ostream& operator<<(std::ostream& out, const T& value) {
  return out << to_string(value);
}

}  // namespace cachelens

template <cachelens::Printable T>
struct fmt::formatter<T, char> : fmt::formatter<std::string_view> {
  template <typename Context>
  auto format(const T& value, Context& context) const {
    return fmt::formatter<std::string_view>::format(to_string(value), context);
  }
};
