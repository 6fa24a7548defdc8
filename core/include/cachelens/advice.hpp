#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "cachelens/snapshot.hpp"

namespace cachelens {

struct LayoutRecommendation;

struct RuleInfo {
  std::string_view name;
  std::string_view description;
};

/// Every rule that `Advice::rule` can name for a live program.
[[nodiscard]] std::vector<RuleInfo> advice_rules();

/// Sets `target.advice` and `target.bottleneck` from its figures alone. For reports and traces.
/// `layout` is what an `AccessTracker` made of a trace with a shape.
void advise(TargetSnapshot& target, const Host& host, const LayoutRecommendation* layout = nullptr);

/// `advise` with a memory, so that advice doesn't flap. Keep one for each target, and call it on each tick.
class Advisor {
 public:
  /// `now` runs from any fixed origin.
  void advise(TargetSnapshot& target, const Host& host, Seconds now);

 private:
  struct Standing {
    Advice advice;
    Seconds confirmed{};
  };
  std::vector<Standing> standing_;
  std::optional<Bottleneck> bottleneck_;
  Seconds bottleneck_confirmed_{};
};

}  // namespace cachelens
