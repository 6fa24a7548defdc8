#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <string_view>

namespace cachelens {

/// Specialized beside each enumeration: the names that users see, in the order of its values.
template <typename Enum>
inline constexpr auto enum_names = nullptr;

template <typename Enum>
concept NamedEnum = (!enum_names<Enum>.empty());

template <NamedEnum Enum>
[[nodiscard]] constexpr std::string_view name_of(Enum value) {
  return enum_names<Enum>[static_cast<std::size_t>(value)];
}

template <NamedEnum Enum>
inline constexpr auto enum_values = [] {
  std::array<Enum, enum_names<Enum>.size()> values{};
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = static_cast<Enum>(i);
  return values;
}();

template <NamedEnum Enum>
[[nodiscard]] constexpr std::optional<Enum> enum_named(std::string_view name) {
  for (const Enum value : enum_values<Enum>) {
    if (name_of(value) == name) return value;
  }
  return std::nullopt;
}

/// One `T` for each value of an enumeration.
template <NamedEnum Enum, typename T>
struct EnumMap {
  std::array<T, enum_names<Enum>.size()> values{};

  constexpr T& operator[](Enum key) { return values[static_cast<std::size_t>(key)]; }
  constexpr const T& operator[](Enum key) const { return values[static_cast<std::size_t>(key)]; }
  bool operator==(const EnumMap&) const = default;
};

}  // namespace cachelens
