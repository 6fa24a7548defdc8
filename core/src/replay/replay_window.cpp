#include "cachelens/replay_window.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <deque>

#include "burst_figures.hpp"
#include "cachelens/cache_stats.hpp"
#include "cachelens/units.hpp"
#include "deep_figures.hpp"
#include "function_figures.hpp"

namespace cachelens {
namespace {

using namespace std::chrono_literals;

// A sliding window is two minutes long. It grows, up to a limit, until it holds enough bursts.
constexpr Seconds usual_window = 2min;
constexpr Seconds longest_window = 15min;
constexpr std::size_t enough_bursts = 200;
constexpr std::size_t most_sliding = 1000;
constexpr std::size_t most_whole = 4000;

constexpr std::size_t min_bursts = 10;
constexpr double min_coverage = 0.5;
/// CPU time that no burst has come to stand for within this long is left out of the totals.
constexpr Seconds longest_unclaimed = 1min;

struct Entry {
  Seconds time;
  Usage used;  ///< since the entry before
  BurstTally tally;
};

}  // namespace

struct ReplayWindow::State {
  Host host;
  Span span;
  std::deque<Entry> entries;
  Usage unclaimed;
  Seconds last_claim{};
  std::size_t changes = 0;    ///< since the summary was made
  std::uint64_t offered = 0;  ///< of which a whole window keeps one in `keep_every`
  std::uint64_t keep_every = 1;
  std::map<std::uint64_t, double> measured_paces;  ///< by loop
  std::map<std::uint32_t, double> sample_worths;   ///< by region; see `WeightedBurst::time`
  double real_l2_share = 0.5;
  ReplaySummary summary;

  [[nodiscard]] bool is_stale() const {
    constexpr std::size_t stale_share = 10;
    return changes > entries.size() / stale_share || entries.empty();
  }

  void forget_old(Seconds now) {
    const auto is_old = [&](const Entry& entry) {
      return entries.size() > most_sliding ||
             now - entry.time > (entries.size() > enough_bursts ? usual_window : longest_window);
    };
    for (; !entries.empty() && is_old(entries.front()); ++changes) entries.pop_front();
  }

  void thin_evenly() {
    if (entries.size() < most_whole) return;
    for (std::size_t i = 1; 2 * i < entries.size(); ++i) entries[i] = std::move(entries[2 * i]);
    entries.resize((entries.size() + 1) / 2);
    keep_every *= 2;
  }

  void add_to_totals(const BurstTally& tally, Seconds user) {
    const Counts& counts = tally.counts;
    if (counts.instructions == 0 || !summary.figures.cache.miss_ratio[CacheLevel::l1d]) return;
    const auto known = measured_paces.find(tally.loop);
    const double pace = known == measured_paces.end() ? modelled_pace(tally, real_l2_share) : known->second;
    const auto worth = sample_worths.find(region_of(tally.sampled));
    const double scale =
        (worth == sample_worths.end() ? 1 : worth->second) * (user / 1ns) / (pace * counts.instructions);
    ReplayTotals& totals = summary.totals ? *summary.totals : summary.totals.emplace();
    const auto add = [](std::optional<double>& total, double more) { total = total.value_or(0) + more; };
    totals.instructions += scale * counts.instructions;
    totals.accesses += scale * counts.accesses;
    add(totals.misses[CacheLevel::l1d], scale * counts.l1_misses);
    if (const Figure& l2 = summary.figures.cache.l2_misses_per_access)
      add(totals.misses[CacheLevel::l2], scale * counts.accesses * l2->value);
    for (const Width width : enum_values<Width>) totals.fp_instructions[width] += scale * counts.fp[width];
  }

  void describe_bursts(std::span<const BurstTally* const> samples) {
    std::vector<std::uint32_t> lengths;
    for (const BurstTally* sample : samples) {
      lengths.push_back(sample->executed);
      ++summary.burst_ends[std::string{name_of(sample->end)}];
    }
    std::sort(lengths.begin(), lengths.end());
    summary.bursts = static_cast<std::uint32_t>(samples.size());
    summary.median_burst_instructions = lengths[lengths.size() / 2];
    summary.window = entries.back().time - entries.front().time;
    const auto unheld =
        std::count_if(samples.begin(), samples.end(), [](const BurstTally* s) { return !s->held; });
    if (unheld > std::ssize(samples) / 4) {
      summary.notes.emplace_back(
          "Threads were followed without a hold, so only regular loops give figures. A thread isn't held if "
          "it is real-time, runs on a CPU that is isolated or outside the agent's own, or holds are off.");
    }
  }

  void estimate(std::span<const WeightedBurst> bursts, double user_share) {
    std::vector<CountedPart> parts;
    parts.reserve(bursts.size());
    std::vector<std::uint64_t> far_addresses;
    measured_paces.clear();
    sample_worths.clear();
    for (const WeightedBurst& burst : bursts) {
      parts.push_back({&burst, &burst.tally->counts});
      if (burst.tally->far_address) far_addresses.push_back(*burst.tally->far_address);
      sample_worths[region_of(burst.tally->sampled)] = burst.time;
      if (burst.measured) measured_paces[burst.tally->loop] = burst.pace;
    }
    Figures& figures = summary.figures = burst_figures(parts, host.vector_bits);
    figures.access.stride_bytes = worst_stride(bursts);
    if (figures.cache.miss_ratio[CacheLevel::l1d]) {
      add_deep_figures(bursts, host.caches, user_share, figures.cache, summary.notes);
      if (!far_addresses.empty()) figures.cache.hot_regions = count_hot_regions(far_addresses);
    } else if (ratio_of(parts, &Counts::accesses, &Counts::instructions).value() == 0) {
      summary.notes.emplace_back(
          "There are no cache figures, since the code that runs makes no memory accesses.");
    } else {
      summary.notes.emplace_back(
          "The cache figures are too uncertain so far: bursts are too few, too short or too unlike.");
    }
  }

  void summarize(const LineLookup& lines) {
    changes = 0;
    summary = {.totals = summary.totals};
    std::vector<const BurstTally*> samples;
    Usage used;
    for (const Entry& entry : entries) {
      samples.push_back(&entry.tally);
      used.user += entry.used.user;
      used.system += entry.used.system;
    }
    if (!samples.empty()) describe_bursts(samples);
    if (samples.size() < min_bursts) {
      summary.notes.push_back(
          fmt::format("Replay has {} of the {} samples that it needs.", samples.size(), min_bursts));
      return;
    }

    const double user_share = used.user > 0s ? used.user / (used.user + used.system) : 1;
    // The clock depends on what L2 misses cost, and the misses on the clock. A few rounds settle it.
    for (int round = 0; round < 3; ++round) {
      const double share = real_share_of_kept_misses(weigh(samples, real_l2_share), host.caches, user_share);
      if (std::abs(share - real_l2_share) < 0.03) break;
      real_l2_share = (real_l2_share + share) / 2;
    }
    auto bursts = weigh(samples, real_l2_share);
    summary.coverage = static_cast<double>(bursts.size()) / static_cast<double>(samples.size());
    if (*summary.coverage >= min_coverage) {
      estimate(bursts, user_share);
    } else {
      bursts.clear();
      summary.notes.push_back(
          fmt::format("Replay could follow only {} of the CPU time, too little for ratios.",
                      format_percent(*summary.coverage)));
    }
    summary.functions = function_figures(samples, bursts, summary.figures, host.vector_bits, lines);
  }
};

ReplayWindow::ReplayWindow(Host host, Span span)
    : state_{std::make_unique<State>(State{std::move(host), span})} {}
ReplayWindow::ReplayWindow(ReplayWindow&&) noexcept = default;
ReplayWindow& ReplayWindow::operator=(ReplayWindow&&) noexcept = default;
ReplayWindow::~ReplayWindow() = default;

void ReplayWindow::add(Seconds now, const Usage& used, std::span<const BurstTally> tallies) {
  State& state = *state_;
  state.unclaimed.user += used.user;
  state.unclaimed.system += used.system;
  Seconds user_each{};
  if (!tallies.empty()) {
    const auto count = static_cast<double>(tallies.size());
    const Usage each{state.unclaimed.user / count, state.unclaimed.system / count};
    if (now - std::exchange(state.last_claim, now) < longest_unclaimed || state.offered == 0)
      user_each = each.user;
    state.unclaimed = {};
    for (const BurstTally& tally : tallies) {
      if (state.offered++ % state.keep_every != 0) continue;
      state.entries.push_back({now, each, tally});
      ++state.changes;
    }
  }
  state.span == Span::sliding ? state.forget_old(now) : state.thin_evenly();
  if (user_each == 0s) return;
  if (state.is_stale()) state.summarize({});
  for (const BurstTally& tally : tallies) state.add_to_totals(tally, user_each);
}

const ReplaySummary& ReplayWindow::summary(const LineLookup& lines) {
  if (lines || state_->is_stale()) state_->summarize(lines);
  return state_->summary;
}

}  // namespace cachelens
