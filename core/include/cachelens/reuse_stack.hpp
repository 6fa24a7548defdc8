#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

#include "cachelens/lru_cache.hpp"

namespace cachelens {

/// The exact LRU stack distance of each touch: how many other lines were touched since this line last was.
/// A fully associative LRU cache of C lines hits when the distance is below C.
///
/// Each touch takes the next stamp and retires its line's previous one, so a distance is the number of later
/// stamps that are not retired. Memory follows the distinct lines: about 10 bytes each where they lie side by
/// side, and 35 to 70 where they are scattered.
class ReuseStack {
 public:
  /// Greater than every distance.
  static constexpr std::uint32_t first_touch = ~std::uint32_t{0};
  /// The caller keeps `distinct_lines()` within this.
  static constexpr std::uint32_t max_lines = 1U << 26;

  ReuseStack();

  std::uint32_t touch(std::uint64_t line) {
    if (line == newest_) return 0;
    newest_ = line;
    if (now_ - recent_start_ == 64) [[unlikely]] {
      close_recent();
    }
    std::uint32_t& stamp = stamp_of(line);
    if (stamp == no_stamp) {
      stamp = next_stamp();
      ++lines_;
      return first_touch;
    }
    const std::uint32_t distance = live_after(stamp);
    retire(stamp);
    stamp = next_stamp();
    return distance;
  }

  /// Hides the wait for memory when the lines of later touches are known. Each line should pass through the
  /// three arguments in turn, with a few touches between them. GCC drops calls to it unless they are inlined.
  [[gnu::always_inline]] void prefetch(std::uint64_t far, std::uint64_t near, std::uint64_t next) const {
    __builtin_prefetch(&slots_[home_of(far)]);
    __builtin_prefetch(&likely_stamp(near));
    const std::uint32_t leaf = std::min(likely_stamp(next), stamp_limit_ - 1) / 64;
    __builtin_prefetch(retired_.data() + leaf);
    __builtin_prefetch(nodes_.data() + leaf / fan_out);
  }

  [[nodiscard]] std::uint32_t distinct_lines() const { return lines_; }
  [[nodiscard]] std::vector<std::uint64_t> lines_oldest_first() const;
  /// Forgets every line and keeps the memory.
  void clear();

 private:
  static constexpr std::uint32_t no_stamp = ~std::uint32_t{0};
  static constexpr std::uint32_t group_lines = 16;
  struct alignas(64) Group : std::array<std::uint32_t, group_lines> {};
  /// Neighbouring lines share a slot. It holds the stamp of the first, until a second needs a `Group`.
  struct Slot {
    std::uint64_t line = 0;
    std::uint32_t value = no_stamp;  ///< a stamp, or an index into `groups_`
    std::uint16_t epoch = 0;         ///< the slot is empty unless this is the current one
    bool grouped = false;
  };
  static constexpr std::uint32_t fan_out = 16;
  /// For each child of a tree node, the retired stamps under its later siblings.
  struct alignas(64) Node : std::array<std::uint32_t, fan_out> {};
  static constexpr auto earlier_siblings = [] {
    std::array<Node, fan_out> masks{};
    for (std::uint32_t child = 0; child < fan_out; ++child) std::fill_n(masks[child].begin(), child, ~0U);
    return masks;
  }();

  [[nodiscard]] std::size_t home_of(std::uint64_t line) const {
    return (line / group_lines * 0x9e3779b97f4a7c15) >> hash_shift_;
  }

  Slot& slot_of(std::uint64_t line) {
    std::size_t index = home_of(line);
    while ((slots_[index].line ^ line) >= group_lines && slots_[index].epoch == epoch_) {
      index = (index + 1) & (slots_.size() - 1);
    }
    return slots_[index];
  }

  /// `no_stamp` for a new line, which the caller must then give one.
  std::uint32_t& stamp_of(std::uint64_t line) {
    Slot& slot = slot_of(line);
    if (slot.epoch != epoch_) {
      slot = {line, no_stamp, epoch_};
      if (++used_slots_ * 2 <= slots_.size()) return slot.value;
      grow();
      return slot_of(line).value;
    }
    if (!slot.grouped) {
      if (slot.line == line) return slot.value;
      make_group(slot);
    }
    return groups_[slot.value][line % group_lines];
  }

  /// Right unless the line is new or its slot was taken.
  [[nodiscard]] const std::uint32_t& likely_stamp(std::uint64_t line) const {
    const Slot& slot = slots_[home_of(line)];
    return slot.grouped && slot.epoch == epoch_ ? groups_[slot.value][line % group_lines] : slot.value;
  }

  [[nodiscard]] std::uint32_t live_after(std::uint32_t stamp) const {
    if (stamp >= recent_start_) return count_bits(recent_live_ >> (stamp - recent_start_) >> 1);
    std::uint32_t retired = count_bits(retired_[stamp / 64] >> (stamp % 64));
    for (std::uint32_t level = 0, child = stamp / 64; level < levels_; ++level, child /= fan_out) {
      retired += nodes_[level_starts_[level] + child / fan_out][child % fan_out];
    }
    return recent_start_ - stamp - 1 - retired + count_bits(recent_live_);
  }

  void retire(std::uint32_t stamp) {
    if (stamp >= recent_start_) {
      recent_live_ &= ~(std::uint64_t{1} << (stamp - recent_start_));
      return;
    }
    retired_[stamp / 64] |= std::uint64_t{1} << (stamp % 64);
    add_to_tree(stamp / 64, 1);
  }

  void add_to_tree(std::uint32_t leaf, std::uint32_t retired) {
    using Lanes = std::uint32_t __attribute__((vector_size(16), may_alias));
    for (std::uint32_t level = 0, child = leaf, levels = levels_; level < levels; ++level, child /= fan_out) {
      auto* const node = reinterpret_cast<Lanes*>(&nodes_[level_starts_[level] + child / fan_out]);
      const auto* const mask = reinterpret_cast<const Lanes*>(&earlier_siblings[child % fan_out]);
#pragma GCC unroll 4
      for (std::uint32_t i = 0; i < fan_out / 4; ++i) node[i] += mask[i] & retired;
    }
  }

  std::uint32_t next_stamp() {
    recent_live_ |= std::uint64_t{1} << (now_ - recent_start_);
    return now_++;
  }

  /// Calls `visit` with each line and its stamp.
  template <typename Stack, typename Visit>
  static void for_each_line(Stack& stack, Visit visit);
  void make_group(Slot& slot);
  void close_recent();
  void grow();
  void reset_stamps();

  std::vector<Slot> slots_;
  std::vector<Group> groups_;
  std::vector<std::uint64_t> retired_;  ///< a bit for each stamp; its words are the tree's leaves
  std::vector<Node> nodes_;
  std::array<std::uint32_t, 8> level_starts_{};
  std::uint64_t newest_ = no_line;
  /// The newest stamps, up to a word of them, stay out of the tree: short distances never reach it.
  std::uint64_t recent_live_ = 0;
  std::uint32_t recent_start_ = 0;
  std::uint32_t levels_ = 0;
  std::uint32_t hash_shift_ = 0;
  std::uint32_t now_ = 0;
  std::uint32_t stamp_limit_ = 0;
  std::uint32_t lines_ = 0;
  std::uint32_t used_slots_ = 0;
  std::uint16_t epoch_ = 1;
};

}  // namespace cachelens
