#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>

namespace cachelens::x86 {

static_assert(std::endian::native == std::endian::little);

template <typename T>
[[nodiscard]] T read_as(const std::uint8_t* bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

template <typename T>
void write_as(std::uint8_t* bytes, T value) {
  std::memcpy(bytes, &value, sizeof value);
}

[[nodiscard]] constexpr std::uint64_t low_bits(unsigned count) {
  return count >= 64 ? ~std::uint64_t{0} : (std::uint64_t{1} << count) - 1;
}

[[nodiscard]] constexpr std::int64_t sign_extend(std::uint64_t bits, unsigned size) {
  return static_cast<std::int64_t>(bits << (64 - 8 * size)) >> (64 - 8 * size);
}

template <typename T>
inline constexpr std::uint8_t all_bytes = static_cast<std::uint8_t>(low_bits(sizeof(T)));

/// An integer, zero-extended. The bits of an unknown byte mean nothing.
struct Value {
  std::uint64_t bits = 0;
  std::uint8_t unknown = 0;  ///< a bit for each byte
};

inline constexpr Value unknown_value{0, 0xff};

struct Vector {
  std::array<std::uint8_t, 64> bytes{};
  std::uint64_t unknown = 0;  ///< a bit for each byte

  template <typename T>
  [[nodiscard]] T get(unsigned index) const {
    return read_as<T>(&bytes[index * sizeof(T)]);
  }
  template <typename T>
  void set(unsigned index, T value) {
    write_as(&bytes[index * sizeof(T)], value);
  }
  /// An element of up to 8 bytes.
  [[nodiscard]] Value element(unsigned index, unsigned size) const {
    const unsigned offset = index * size;
    return {get<std::uint64_t>(offset / 8) >> (offset % 8 * 8) & low_bits(8 * size),
            static_cast<std::uint8_t>(unknown >> offset & low_bits(size))};
  }
  void set_element(unsigned index, unsigned size, Value value) {
    const unsigned offset = index * size;
    const unsigned shift = offset % 8 * 8;
    const std::uint64_t field = low_bits(8 * size) << shift;
    set(offset / 8, (get<std::uint64_t>(offset / 8) & ~field) | (value.bits << shift & field));
    unknown = (unknown & ~(low_bits(size) << offset)) | (value.unknown & low_bits(size)) << offset;
  }
};

/// The status flags that programs branch on, at their places in RFLAGS but for overflow.
namespace flag {
inline constexpr std::uint8_t carry = 0x01;
inline constexpr std::uint8_t overflow = 0x02;
inline constexpr std::uint8_t parity = 0x04;
inline constexpr std::uint8_t zero = 0x40;
inline constexpr std::uint8_t sign = 0x80;
inline constexpr std::uint8_t all = carry | overflow | parity | zero | sign;
/// What comparing two floating-point numbers decides. Nothing else leaves just these unknown.
inline constexpr std::uint8_t float_order = carry | parity | zero;

[[nodiscard]] constexpr std::uint8_t from_rflags(std::uint64_t rflags) {
  return static_cast<std::uint8_t>((rflags & (all & ~overflow)) | (rflags >> 10 & overflow));
}
}  // namespace flag

/// The conditions of jcc, setcc and cmovcc, in encoding order. Each odd one negates the one before.
enum class Condition : std::uint8_t { o, no, b, nb, z, nz, be, nbe, s, ns, p, np, l, nl, le, nle };

/// Parity is worked out only when it is asked for. The auxiliary carry is never known.
struct Flags {
  bool carry = false;
  bool overflow = false;
  bool zero = false;
  bool sign = false;
  std::uint8_t parity_byte = 0;
  std::uint8_t unknown = 0;

  template <typename T>
  void set_result(T result, bool carried, bool overflowed) {
    carry = carried;
    overflow = overflowed;
    zero = result == 0;
    sign = result >> (8 * sizeof(T) - 1) != 0;
    parity_byte = static_cast<std::uint8_t>(result);
    unknown = 0;
  }

  void set_result(std::uint64_t result, unsigned size, bool carried, bool overflowed) {
    set_result(static_cast<std::uint64_t>(sign_extend(result, size)), carried, overflowed);
  }

  [[nodiscard]] bool parity() const { return __builtin_parity(parity_byte) == 0; }

  [[nodiscard]] std::uint8_t bits() const {
    return static_cast<std::uint8_t>(carry * flag::carry | overflow * flag::overflow |
                                     parity() * flag::parity | zero * flag::zero | sign * flag::sign);
  }

  /// Gives the flags in `which` the known values in `values`.
  void assign(std::uint8_t which, unsigned values) {
    if (which & flag::carry) carry = values & flag::carry;
    if (which & flag::overflow) overflow = values & flag::overflow;
    if (which & flag::zero) zero = values & flag::zero;
    if (which & flag::sign) sign = values & flag::sign;
    if (which & flag::parity) parity_byte = (values & flag::parity) == 0;
    unknown &= static_cast<std::uint8_t>(~which);
  }

  [[nodiscard, gnu::always_inline]] bool knows(Condition condition) const {
    constexpr std::array<std::uint8_t, 8> tested{flag::overflow,
                                                 flag::carry,
                                                 flag::zero,
                                                 flag::carry | flag::zero,
                                                 flag::sign,
                                                 flag::parity,
                                                 flag::sign | flag::overflow,
                                                 flag::sign | flag::overflow | flag::zero};
    return (unknown & tested[static_cast<unsigned>(condition) / 2]) == 0;
  }

  [[nodiscard, gnu::always_inline]] bool holds(Condition condition) const {
    const bool negated = static_cast<unsigned>(condition) % 2 != 0;
    switch (static_cast<Condition>(static_cast<unsigned>(condition) & ~1U)) {
      case Condition::o: return overflow != negated;
      case Condition::b: return carry != negated;
      case Condition::z: return zero != negated;
      case Condition::be: return (carry | zero) != negated;
      case Condition::s: return sign != negated;
      case Condition::p: return parity() != negated;
      case Condition::l: return (sign != overflow) != negated;
      default: return ((sign != overflow) | zero) != negated;
    }
  }
};

}  // namespace cachelens::x86
