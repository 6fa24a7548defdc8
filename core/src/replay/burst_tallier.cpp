#include "cachelens/burst_tallier.hpp"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <tuple>
#include <unordered_map>

#include "string_steps.hpp"

namespace cachelens {
namespace {

constexpr std::size_t max_functions = 10;
constexpr std::uint64_t min_steps_for_pattern = 3;

/// The first step that begins after this many instructions, or else the last.
std::size_t step_after(const Burst& burst, std::uint32_t instructions) {
  std::size_t step = 0;
  for (std::uint32_t passed = 0; step + 1 < burst.steps.size() && passed < instructions; ++step) {
    passed += burst.steps[step].count;
  }
  return step;
}

/// The second half, as a rule. But where system calls come often and end every burst, that would never count
/// the code that runs soon after one. There the start is counted, and earlier bursts have warmed the cache.
Stretch counted_steps(const Burst& burst) {
  constexpr std::uint32_t between_frequent_calls = 10'000;
  if (burst.end == BurstEnd::system_call && burst.executed < between_frequent_calls) {
    return {0, std::max<std::size_t>(1, step_after(burst, burst.executed * 2 / 5))};
  }
  return {step_after(burst, burst.executed / 2), burst.steps.size()};
}

void classify(std::span<AccessSite> sites) {
  std::vector<AccessSite*> known;
  std::vector<StrideSite> strides;
  for (AccessSite& site : sites) {
    if (site.steps.steps() < min_steps_for_pattern) continue;
    known.push_back(&site);
    strides.push_back({&site.steps, site.bytes});
  }
  auto site = known.begin();
  for (const StrideClass& kind : classify_together(strides)) (*site++)->kind = kind;
}

bool sweeps(const AccessSite& site) {
  return site.kind && (site.kind->pattern == Pattern::sequential || site.kind->pattern == Pattern::strided);
}

/// A chase that never comes back to a line, as one from the root of a tree does.
bool walks_list(const AccessSite& site) {
  constexpr std::uint32_t long_walk = 16;
  return site.kind && site.kind->pattern == Pattern::pointer_chase && site.accesses >= long_walk &&
         site.far == site.accesses;
}

/// A list that outgrows L1 misses at every node, even where two bursts happen to walk the same stretch.
void miss_all_or_none(AccessSite& site, KeptCore& core) {
  core.list_miss_ratio = std::lerp(
      core.list_miss_ratio, static_cast<float>(site.l1_misses) / static_cast<float>(site.accesses), 0.1F);
  if (core.list_miss_ratio > 0.5F) site.l1_misses = site.accesses;
}

std::vector<bool> find_prefetched(const Burst& burst, std::span<const AccessSite> sites,
                                  std::int64_t line_bytes) {
  std::vector<bool> prefetched(burst.instructions.size());
  for (const AccessSite& site : sites) {
    if (sweeps(site) && std::abs(site.kind->stride) <= 4 * line_bytes) prefetched[site.instruction] = true;
  }
  return prefetched;
}

/// One piece of code goes at very different paces over data that is in cache and data that isn't.
std::uint64_t loop_key(std::uint64_t hottest_code, const BurstTally& tally) {
  const bool misses = tally.counts.l1_misses > 0.03F * tally.counts.accesses;
  return hottest_code * 2 + misses;
}

void add_site(const AccessSite& site, std::uint32_t line_bytes, Counts& counts) {
  counts.accesses += static_cast<float>(site.accesses);
  counts.l1_misses += static_cast<float>(site.l1_misses);
  counts.l2_misses += static_cast<float>(site.l2_misses);
  counts.conflict_misses += static_cast<float>(site.conflict_misses);
  counts.filled_lines += static_cast<float>(site.filled_lines);
  counts.used_lines += static_cast<float>(site.used_bytes) / static_cast<float>(line_bytes);
  if (site.reads) {
    counts.repeated_loads += static_cast<float>(site.steps.steps());
    counts.coalesced_loads += static_cast<float>(site.coalesced);
  }
  if (site.kind) {
    counts.patterns[site.kind->pattern] += static_cast<float>(site.accesses);
    counts.miss_patterns[site.kind->pattern] += static_cast<float>(site.l1_misses);
  }
}

void add_instruction(const Instruction& instruction, float runs, Counts& counts) {
  counts.instructions += runs;
  if (instruction.width != Width::scalar) counts.packed += runs;
  if (instruction.fp_arithmetic) counts.fp[instruction.width] += runs;
}

/// Sorts a burst's counts by function.
class FunctionTable {
 public:
  FunctionTable(const Burst& burst, const BurstTallier::Locate& locate)
      : burst_{burst}, locate_{locate}, row_of_(burst.instructions.size(), none) {}

  /// Returns a key for the code that ran most.
  std::uint64_t add_steps(std::span<const Step> steps) {
    // A step's count is added where it starts and taken off where it ends, so a running sum gives the runs.
    std::vector<std::int32_t> changes(burst_.instructions.size() + 1);
    for (const Step& step : steps) {
      ++changes[step.first_instruction];
      --changes[step.first_instruction + step.count];
    }
    std::pair<std::int32_t, std::uint32_t> hottest;
    std::int32_t runs = 0;
    for (std::uint32_t index = 0; index < burst_.instructions.size(); ++index) {
      if ((runs += changes[index]) == 0) continue;
      const Instruction& instruction = burst_.instructions[index];
      if (changes[index] == 0 && follows_previous(index)) row_of_[index] = row_of_[index - 1];
      add_instruction(instruction, static_cast<float>(runs), row(index).tally.counts);
      hottest = std::max(hottest, {runs, index});
    }
    // Its function tells it from a neighbour, and the rounding keeps a loop's branches together.
    return std::hash<const Function*>{}(row(hottest.second).tally.worst.function.get()) * 31 +
           locate_(burst_.instructions[hottest.second].address).offset / 512;
  }

  void add(const AccessSite& site, std::uint32_t line_bytes) {
    Row& owner = row(site.instruction);
    add_site(site, line_bytes, owner.tally.counts);
    if (static_cast<float>(site.l1_misses) > owner.tally.worst_misses) {
      owner.tally.worst_misses = static_cast<float>(site.l1_misses);
      owner.worst_instruction = site.instruction;
    }
    if (site.kind && site.kind->pattern == Pattern::strided && site.l1_misses > owner.strided_misses) {
      owner.strided_misses = site.l1_misses;
      owner.tally.stride_bytes =
          static_cast<std::int32_t>(std::clamp<std::int64_t>(site.kind->stride, -INT32_MAX, INT32_MAX));
    }
  }

  /// Gives the tally the sum of all functions, and those that matter most.
  void finish(BurstTally& tally) {
    for (const Row& entry : rows_) tally.counts += entry.tally.counts;
    const auto share = [&](const Row& entry) {
      const Counts& counts = entry.tally.counts;
      return counts.instructions / tally.counts.instructions +
             counts.l1_misses / (tally.counts.l1_misses + 10);
    };
    std::sort(rows_.begin(), rows_.end(), [&](const Row& a, const Row& b) { return share(a) > share(b); });
    rows_.resize(std::min(rows_.size(), max_functions));
    tally.functions.reserve(rows_.size());
    for (Row& entry : rows_) {
      entry.tally.worst.offset = locate_(burst_.instructions[entry.worst_instruction].address).offset;
      tally.functions.push_back(std::move(entry.tally));
    }
  }

 private:
  static constexpr std::uint32_t none = ~std::uint32_t{0};
  struct Row {
    FunctionTally tally;
    std::uint32_t worst_instruction = 0;
    std::uint32_t strided_misses = 0;
  };

  [[nodiscard]] bool follows_previous(std::uint32_t index) const {
    constexpr std::uint64_t longest_instruction = 15;
    return index > 0 &&
           burst_.instructions[index].address - burst_.instructions[index - 1].address <= longest_instruction;
  }

  Row& row(std::uint32_t instruction) {
    if (row_of_[instruction] == none) {
      CodeLocation location = locate_(burst_.instructions[instruction].address);
      const auto [entry, is_new] = numbers_.try_emplace(location.function.get(), rows_.size());
      if (is_new)
        rows_.push_back({.tally = {.worst = std::move(location)}, .worst_instruction = instruction});
      row_of_[instruction] = entry->second;
    }
    return rows_[row_of_[instruction]];
  }

  const Burst& burst_;
  const BurstTallier::Locate& locate_;
  std::vector<std::uint32_t> row_of_;
  std::unordered_map<const Function*, std::uint32_t> numbers_;
  std::vector<Row> rows_;
};

void discount_cold_misses(BurstTally& tally) {
  if (tally.cold_l1_misses == 0) return;
  const float real = 1 - tally.cold_l1_misses / tally.counts.l1_misses;
  tally.counts.l1_misses *= real;
  for (FunctionTally& function : tally.functions) {
    function.counts.l1_misses *= real;
    function.worst_misses *= real;
  }
}

}  // namespace

Counts& Counts::operator+=(const Counts& other) {
  for (const auto field : {&Counts::instructions, &Counts::accesses, &Counts::l1_misses, &Counts::l2_misses,
                           &Counts::conflict_misses, &Counts::repeated_loads, &Counts::coalesced_loads,
                           &Counts::filled_lines, &Counts::used_lines, &Counts::packed}) {
    this->*field += other.*field;
  }
  for (const Width width : enum_values<Width>) fp[width] += other.fp[width];
  for (const Pattern pattern : enum_values<Pattern>) {
    patterns[pattern] += other.patterns[pattern];
    miss_patterns[pattern] += other.miss_patterns[pattern];
  }
  return *this;
}

BurstTally BurstTallier::tally(const Burst& followed, KeptCore& core, const Locate& locate) {
  const auto unrolled = unroll_strings(followed);
  const Burst& burst = unrolled ? *unrolled : followed;
  BurstTally tally{.executed = burst.executed, .end = burst.end};
  if (burst.executed < min_burst_instructions) return tally;
  const Stretch counted = counted_steps(burst);
  const auto sites = caches_.run(burst, accesses_of(burst, counted), core, tally);
  classify(sites);
  const Mishaps mishaps{caches_.served(), find_prefetched(burst, sites, line_bytes_),
                        core.branches.surprises(burst)};
  const Dataflow dataflow = trace_dataflow(burst, counted, mishaps, speed_);
  tally.code_size = static_cast<std::uint32_t>(burst.instructions.size());
  tally.modelled_pace = dataflow.pace;
  tally.l2_stall = dataflow.l2_stall;

  FunctionTable functions{burst, locate};
  const std::uint64_t hottest =
      functions.add_steps(std::span{burst.steps}.subspan(counted.begin, counted.end - counted.begin));
  for (AccessSite& site : sites) {
    if (site.kind && site.kind->pattern == Pattern::random && dataflow.chases[site.instruction])
      site.kind->pattern = Pattern::pointer_chase;
    if (walks_list(site)) miss_all_or_none(site, core);
    functions.add(site, line_bytes_);
    if (sweeps(site) || walks_list(site)) tally.far_in_sweeps += static_cast<float>(site.far);
  }
  functions.finish(tally);
  discount_cold_misses(tally);
  tally.loop = loop_key(hottest, tally);
  return tally;
}

}  // namespace cachelens
