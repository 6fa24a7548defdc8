#include <fmt/core.h>

#include "report/text.hpp"
#include "text/escape.hpp"
#include "text/phrases.hpp"

namespace cachelens {
namespace {

/// The worst first.
Lines change_lines(const std::vector<FigureChange>& changes) {
  Lines lines;
  for (const Outcome outcome : {Outcome::worse, Outcome::better, Outcome::changed}) {
    for (const FigureChange& change : changes) {
      if (change.outcome != outcome) continue;
      const FigureInfo& info = *change.figure;
      lines.push_back(fmt::format("    {:<8}{:<20}{} -> {}",
                                  outcome == Outcome::worse ? "WORSE" : name_of(outcome), info.title,
                                  estimate_text(info, change.before), estimate_text(info, change.after)));
    }
  }
  return lines;
}

Lines target_lines(const TargetComparison& target) {
  const bool renamed = target.label_before != target.label_after;
  Lines lines{"",
              printable(renamed ? target.label_before + " -> " + target.label_after : target.label_after)};
  const Lines changes = change_lines(target.figures);
  append(lines, changes.empty() ? Lines{"    no real change in " + counted(target.figures.size(), "figure")}
                                : changes);
  for (const FunctionComparison& function : target.functions) {
    const Lines own = change_lines(function.figures);
    if (own.empty() && !function.cpu_changed) continue;
    const auto share = [](const Figure& cpu) { return cpu ? share_text(cpu) : "none"; };
    lines.push_back(fmt::format("  {}: {} -> {} of CPU", clipped(printable(function.name), 52),
                                share(function.cpu_before), share(function.cpu_after)));
    append(lines, !own.empty() && own == changes ? Lines{"    as above"} : own);
  }
  return lines;
}

std::string headline(const Comparison& comparison) {
  const std::size_t worse = comparison.count(Outcome::worse);
  const std::size_t better = comparison.count(Outcome::better);
  if (worse > 0) return fmt::format("Regression: {} got worse, {} better", counted(worse, "figure"), better);
  if (!comparison.covers_caches) return "No verdict: a report lacks cache figures";
  if (better > 0) return fmt::format("No regression: {} got better", counted(better, "figure"));
  return "No regression";
}

}  // namespace

std::string text_report(const Comparison& comparison) {
  Lines lines{headline(comparison)};
  for (const TargetComparison& target : comparison.targets) append(lines, target_lines(target));
  if (!comparison.notes.empty()) lines.emplace_back();
  for (const std::string& note : comparison.notes) append(lines, wrapped(printable(note), screen_columns));
  return joined(lines);
}

}  // namespace cachelens
