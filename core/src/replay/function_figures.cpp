#include "function_figures.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <unordered_map>

#include "burst_figures.hpp"
#include "deep_figures.hpp"

namespace cachelens {
namespace {

constexpr std::size_t functions_in_report = 30;
constexpr std::size_t functions_otherwise = 10;
constexpr std::size_t max_lookups = 12;
constexpr std::size_t max_lines = 5;

class StrideVotes {
 public:
  void add(const WeightedBurst& burst, const FunctionTally& tally) {
    if (tally.stride_bytes != 0)
      votes_[tally.stride_bytes] += burst.weight * tally.counts.miss_patterns[Pattern::strided];
  }
  [[nodiscard]] std::optional<std::int64_t> winner() const {
    const auto best = std::max_element(votes_.begin(), votes_.end(),
                                       [](const auto& a, const auto& b) { return a.second < b.second; });
    return best == votes_.end() ? std::nullopt : std::optional{best->first};
  }

 private:
  std::map<std::int64_t, double> votes_;
};

/// A share of the target's CPU time and of its misses.
struct Shares {
  double cpu = 0;
  double misses = 0;

  [[nodiscard]] double rank() const { return cpu + misses / 2; }
};

struct Gathered {
  const Function* function = nullptr;
  Shares shares;
  std::vector<std::pair<const CodeLocation*, Shares>> spots;
  std::vector<CountedPart> parts;
  StrideVotes strides;

  void add(const CodeLocation& location, Shares all, Shares here) {
    shares.cpu += all.cpu;
    shares.misses += all.misses;
    spots.emplace_back(&location, here);
  }
};

/// Goes by name, because a target's processes may have loaded different builds of one function.
class Gatherer {
 public:
  Gathered& operator[](const Function& function) {
    Gathered*& known = by_object_[&function];
    if (!known) {
      known = &by_name_[{function.name, function.module}];
      known->function = &function;
    }
    return *known;
  }

  [[nodiscard]] std::vector<const Gathered*> busiest(std::size_t most) const {
    std::vector<const Gathered*> all;
    all.reserve(by_name_.size());
    for (const auto& [name, gathered] : by_name_) {
      if (gathered.shares.rank() > 0) all.push_back(&gathered);
    }
    std::stable_sort(all.begin(), all.end(),
                     [](const auto* a, const auto* b) { return a->shares.rank() > b->shares.rank(); });
    all.resize(std::min(all.size(), most));
    std::stable_sort(all.begin(), all.end(),
                     [](const auto* a, const auto* b) { return a->shares.cpu > b->shares.cpu; });
    return all;
  }

 private:
  std::unordered_map<const Function*, Gathered*> by_object_;
  std::map<std::pair<std::string_view, std::string_view>, Gathered> by_name_;
};

/// Wilson's interval for a share of independent samples.
Estimate sampled_share(double share, double samples) {
  share = std::min(share, 1.0);
  const double pull = z90 * z90 / samples;
  const double middle = (share + pull / 2) / (1 + pull);
  const double half_width = std::sqrt(pull * share * (1 - share) + pull * pull / 4) / (1 + pull);
  return {share, std::clamp(middle - half_width, 0.0, share), std::clamp(middle + half_width, share, 1.0)};
}

Figure miss_share(std::span<const CountedPart> parts, std::span<const WeightedBurst> bursts) {
  RatioEstimator share;
  auto part = parts.begin();
  for (const WeightedBurst& burst : bursts) {
    double misses = 0;
    for (; part != parts.end() && part->burst == &burst; ++part) misses += part->counts->l1_misses;
    share.add(burst, misses, burst.tally->counts.l1_misses);
  }
  return share.estimate({.relative_bias = 0.02, .max_half_width = 0.25});
}

/// The kept L2 shares the target's misses out among its functions, the more roughly the more it is off.
void add_l2(std::span<const CountedPart> parts, const Estimate& whole, double kept_whole,
            CacheFigures& figures) {
  const auto kept = ratio_of(parts, &Counts::l2_misses, &Counts::accesses);
  const auto noise = kept.half_width();
  if (!noise) return;
  const double scale = kept_whole > 0 ? whole.value / kept_whole : 1;
  const double value = kept.value() * scale;
  const double own_misses = kept_whole > 0 ? std::min(1.0, kept.value() / kept_whole) : 1;
  const double inherited =
      (whole.high - whole.low) / 2 * (whole.value > 0 ? value / whole.value : own_misses);
  const double error = std::hypot(*noise * scale, inherited, value * std::min(1.0, std::abs(1 - scale)) / 4);
  set_l2_figures({value, value - error, value + error}, figures);
}

std::vector<LineShare> hottest_lines(const Gathered& gathered, const LineLookup& lookup) {
  std::map<std::pair<const Function*, std::uint64_t>, std::pair<const CodeLocation*, Shares>> by_address;
  for (const auto& [location, shares] : gathered.spots) {
    auto& spot = by_address[{location->function.get(), location->offset}];
    spot = {location, {spot.second.cpu + shares.cpu, spot.second.misses + shares.misses}};
  }
  std::vector<std::pair<const CodeLocation*, Shares>> spots;
  spots.reserve(by_address.size());
  for (const auto& [address, spot] : by_address) spots.push_back(spot);
  std::sort(spots.begin(), spots.end(),
            [](const auto& a, const auto& b) { return a.second.rank() > b.second.rank(); });
  spots.resize(std::min(spots.size(), max_lookups));

  std::vector<LineShare> lines;
  for (const auto& [location, shares] : spots) {
    const auto where = lookup(*location);
    if (!where) continue;
    auto line = std::find_if(lines.begin(), lines.end(),
                             [&](const LineShare& known) { return known.where == *where; });
    if (line == lines.end()) line = lines.insert(line, {*where});
    line->cpu_ratio += shares.cpu;
    line->cache_miss_share += shares.misses;
  }
  const auto rank = [](const LineShare& line) {
    return Shares{line.cpu_ratio, line.cache_miss_share}.rank();
  };
  std::sort(lines.begin(), lines.end(),
            [&](const LineShare& a, const LineShare& b) { return rank(a) > rank(b); });
  lines.resize(std::min(lines.size(), max_lines));
  return lines;
}

}  // namespace

std::optional<std::int64_t> worst_stride(std::span<const WeightedBurst> bursts) {
  StrideVotes votes;
  for (const WeightedBurst& burst : bursts) {
    for (const FunctionTally& tally : burst.tally->functions) votes.add(burst, tally);
  }
  return votes.winner();
}

std::vector<FunctionSnapshot> function_figures(std::span<const BurstTally* const> samples,
                                               std::span<const WeightedBurst> bursts, const Figures& whole,
                                               std::uint32_t vector_bits, const LineLookup& lines) {
  Gatherer gatherer;
  const Shares one_sample{.cpu = 1 / static_cast<double>(samples.size())};
  for (const BurstTally* sample : samples) {
    if (sample->sampled.function)
      gatherer[*sample->sampled.function].add(sample->sampled, one_sample, one_sample);
  }

  // Shares of misses mean something only where there are misses to speak of.
  const bool misses_matter = whole.access.line_utilization.has_value();
  double all_misses = 0;
  RatioEstimator kept_l2;
  for (const WeightedBurst& burst : bursts) {
    all_misses += burst.weight * burst.tally->counts.l1_misses;
    kept_l2.add(burst, burst.tally->counts.l2_misses, burst.tally->counts.accesses);
  }
  for (const WeightedBurst& burst : bursts) {
    const double share = misses_matter ? burst.weight / all_misses : 0;
    for (const FunctionTally& tally : burst.tally->functions) {
      Gathered& gathered = gatherer[*tally.worst.function];
      gathered.add(tally.worst, {.misses = share * tally.counts.l1_misses},
                   {.misses = share * tally.worst_misses});
      gathered.parts.push_back({&burst, &tally.counts});
      gathered.strides.add(burst, tally);
    }
  }

  std::vector<FunctionSnapshot> functions;
  for (const Gathered* gathered : gatherer.busiest(lines ? functions_in_report : functions_otherwise)) {
    FunctionSnapshot& function = functions.emplace_back(FunctionSnapshot{
        .name = gathered->function->name,
        .module = gathered->function->module,
        .cpu_ratio = sampled_share(gathered->shares.cpu, static_cast<double>(samples.size())),
        .figures = burst_figures(gathered->parts, vector_bits)});
    function.figures.access.stride_bytes = gathered->strides.winner();
    if (misses_matter && !gathered->parts.empty())
      function.cache_miss_share = miss_share(gathered->parts, bursts);
    if (const Figure& l2 = whole.cache.l2_misses_per_access)
      add_l2(gathered->parts, *l2, kept_l2.value(), function.figures.cache);
    if (lines) function.lines = hottest_lines(*gathered, lines);
  }
  return functions;
}

}  // namespace cachelens
