#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "cachelens/enums.hpp"
#include "cachelens/result.hpp"

namespace cachelens {

/// The extent of each axis in logical order, such as N, C, H, W, whatever the memory format.
using Shape = std::vector<std::uint64_t>;

/// `strided` is a view with gaps; its shape is that of the row-major storage beneath it.
enum class MemoryFormat : std::uint8_t { contiguous, channels_last, channels_last_3d, strided };
template <>
inline constexpr auto enum_names<MemoryFormat> =
    std::array{"contiguous", "channels-last", "channels-last-3d", "strided"};

/// `512x512` or `8,3,224,224`.
[[nodiscard]] Result<Shape> parse_shape(std::string_view text);
[[nodiscard]] Result<MemoryFormat> parse_memory_format(std::string_view text);

/// Where the elements of a tensor lie in memory.
class TensorLayout {
 public:
  struct Axis {
    std::size_t number = 0;  ///< in the shape
    std::uint64_t extent = 0;
    std::uint64_t pitch = 0;  ///< elements from one index to the next
  };

  /// One of no elements.
  TensorLayout() = default;
  [[nodiscard]] static Result<TensorLayout> create(const Shape& shape, MemoryFormat format);

  [[nodiscard]] std::uint64_t elements() const { return elements_; }
  /// Innermost first, without those of extent 1.
  [[nodiscard]] std::span<const Axis> axes() const { return axes_; }
  /// The same tensor with one of `axes()` moved innermost.
  [[nodiscard]] TensorLayout with_innermost(std::size_t axis_number) const;
  /// Where the element at `position` lies in `other`, a layout of the same shape.
  [[nodiscard]] std::uint64_t position_in(const TensorLayout& other, std::uint64_t position) const;

 private:
  explicit TensorLayout(std::vector<Axis> axes);

  std::vector<Axis> axes_;
  std::uint64_t elements_ = 0;
};

}  // namespace cachelens
