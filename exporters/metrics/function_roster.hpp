#pragma once

#include <chrono>
#include <cstddef>
#include <map>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "metrics/table.hpp"

namespace cachelens {

/// Picks the functions of one target that get series. Each new name is a new series that Prometheus must
/// index, so a function keeps its place against a slightly hotter one, and new names are rationed.
class FunctionRoster {
 public:
  static constexpr std::size_t places = 5;
  static constexpr std::size_t names_per_period = 20;
  static constexpr std::chrono::hours period{1};

  /// The result points into `functions`. `now` runs from any fixed origin.
  [[nodiscard]] std::vector<FunctionShare> choose(std::span<const FunctionSnapshot> functions, Seconds now);

 private:
  using Name = std::pair<std::string, std::string>;

  std::map<Name, Seconds> last_shown_;
  Seconds last_choice_{};
};

}  // namespace cachelens
