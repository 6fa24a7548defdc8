#include "cachelens/watch_plan.hpp"

#include <algorithm>
#include <bitset>
#include <vector>

namespace cachelens {
namespace {

constexpr std::uint64_t watched_line_bytes = 64;
constexpr std::uint64_t word_bytes = 8;

/// A set of lines that now and then mistakes a line for another, which only thins the choice evenly.
class LineFilter {
 public:
  /// Whether the line is new.
  bool insert(std::uint64_t address) {
    const std::uint64_t line = address / watched_line_bytes;
    auto bit = bits_[(line + (line >> index_bits) * 40503) % bits_.size()];
    if (bit) return false;
    return bit = true;
  }

 private:
  static constexpr int index_bits = 17;
  std::bitset<1 << index_bits> bits_;
};

}  // namespace

std::uint32_t WatchPlan::foreseen_traps() const {
  std::uint32_t traps = 0;
  for (const WatchedWord& word : words) traps += word.foreseen_traps;
  return traps;
}

std::optional<WatchPlan> plan_watch(std::span<const Access> accesses, std::mt19937_64& random) {
  LineFilter later;
  std::vector<std::uint32_t> last_touches;
  for (auto i = static_cast<std::uint32_t>(accesses.size()); i-- > 0;) {
    const Access& access = accesses[i];
    if (later.insert(access.address) && i < accesses.size() / 2) last_touches.push_back(i);
    if (access.address % watched_line_bytes + access.bytes > watched_line_bytes)
      later.insert(access.address + watched_line_bytes);
  }
  if (last_touches.empty()) return std::nullopt;

  const std::uint32_t chosen = last_touches[random() % last_touches.size()];
  const std::uint64_t line = accesses[chosen].address & -watched_line_bytes;
  // Every other word: no access of 16 bytes, and no pair of neighbouring fields, slips between them.
  const std::uint64_t first_word = line + (accesses[chosen].address & word_bytes);

  WatchPlan plan{.waiting_lines = static_cast<std::uint32_t>(last_touches.size()),
                 .instruction = accesses[chosen].instruction};
  for (std::size_t i = 0; i < plan.words.size(); ++i) plan.words[i].address = first_word + 2 * i * word_bytes;
  for (const Access& access : accesses.first(chosen + 1)) {
    if (line + watched_line_bytes - 1 - access.address >= watched_line_bytes - 1 + access.bytes) continue;
    for (WatchedWord& word : plan.words) {
      word.foreseen_traps +=
          access.address < word.address + word_bytes && word.address < access.address + access.bytes;
    }
  }
  return plan;
}

std::optional<WatchResult> read_traps(const WatchPlan& plan, std::span<const Trap> traps,
                                      std::chrono::nanoseconds ended, std::chrono::nanoseconds trap_cost) {
  const std::size_t foreseen = plan.foreseen_traps();
  if (foreseen == 0 || traps.size() < foreseen) return std::nullopt;
  for (const WatchedWord& word : plan.words) {
    const auto on_word = [&](const Trap& trap) { return trap.address == word.address; };
    if (std::count_if(traps.begin(), traps.begin() + foreseen, on_word) != word.foreseen_traps)
      return std::nullopt;
  }

  const auto next_use = traps.subspan(foreseen);
  // A first trap costs half as much again as one in a series.
  const auto waited = (next_use.empty() ? ended : next_use[0].thread_time) - traps[foreseen - 1].thread_time -
                      trap_cost * 3 / 2;
  WatchResult result{.waiting_lines = static_cast<float>(plan.waiting_lines),
                     .nanoseconds = std::max(0.0F, static_cast<float>(waited.count()))};
  if (next_use.empty()) return result;
  const bool several =
      next_use.size() > 1 && next_use[1].thread_time - next_use[0].thread_time < 3 * trap_cost;
  const bool same_word = std::all_of(traps.begin(), traps.begin() + foreseen,
                                     [&](const Trap& trap) { return trap.address == next_use[0].address; });
  result.next_use = several || same_word ? NextUse::sure : NextUse::lucky;
  return result;
}

}  // namespace cachelens
