#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <variant>

#include "cachelens/enums.hpp"
#include "cachelens/printable.hpp"
#include "cachelens/result.hpp"

namespace cachelens {

enum class NoThreshold : std::uint8_t { unmeasured, never };
template <>
inline constexpr auto enum_names<NoThreshold> = std::array{"unmeasured", "never"};

/// The size from which an operation is faster on several threads.
using Threshold = std::variant<NoThreshold, std::uint64_t>;

class ThresholdTable {
 public:
  static constexpr std::int64_t format_version = 1;
  static constexpr std::size_t max_text_bytes = 16 << 10;

  [[nodiscard]] static ThresholdTable laptop();
  [[nodiscard]] static ThresholdTable workstation();
  /// The workstation's with over 16 CPUs, otherwise the laptop's.
  [[nodiscard]] static ThresholdTable preset(std::uint32_t cpus);
  /// Reads what `to_toml` and `cachelens calibrate` write.
  [[nodiscard]] static Result<ThresholdTable> parse(std::string_view toml);

  [[nodiscard]] std::string to_toml() const;
  /// `unmeasured` for an operation without a row. Letter case doesn't matter in a name.
  [[nodiscard]] Threshold operator[](std::string_view operation) const;
  void set(std::string_view operation, Threshold threshold);

  bool operator==(const ThresholdTable&) const = default;
  friend std::string to_string(const ThresholdTable& table);

 private:
  std::map<std::string, Threshold> rows_;
};

/// One size, timed on one thread and on several.
struct Trial {
  std::uint64_t size = 0;
  double sequential_seconds = 0;
  double parallel_seconds = 0;

  /// By a tenth or more: less is noise, or isn't worth the other CPUs.
  [[nodiscard]] bool parallel_wins() const { return parallel_seconds < 0.9 * sequential_seconds; }
};

/// The first size of the unbroken wins with which `trials`, by rising size, end. Without such wins it is
/// `never` if the trials got as far as `telling_size`, and otherwise `unmeasured`.
[[nodiscard]] Threshold find_crossover(std::span<const Trial> trials, std::uint64_t telling_size);

[[nodiscard]] std::string to_string(const Threshold& threshold);
template <>
inline constexpr bool has_to_string<Threshold> = true;
template <>
inline constexpr bool has_to_string<ThresholdTable> = true;

}  // namespace cachelens
