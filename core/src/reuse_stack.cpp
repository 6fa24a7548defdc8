#include "cachelens/reuse_stack.hpp"

namespace cachelens {
namespace {

constexpr std::size_t initial_slots = 1024;
// Renumbering visits every slot, so it must be rare; a stamp costs only a bit and a half.
constexpr std::size_t stamps_per_slot = 8;

}  // namespace

ReuseStack::ReuseStack() : slots_(initial_slots) { reset_stamps(); }

void ReuseStack::clear() {
  if (++epoch_ == 0) {
    std::fill(slots_.begin(), slots_.end(), Slot{});
    epoch_ = 1;
  }
  lines_ = 0;
  newest_ = no_line;
  reset_stamps();
}

std::vector<std::uint64_t> ReuseStack::lines_oldest_first() const {
  std::vector<std::uint64_t> lines(lines_);
  for (const Slot& slot : slots_) {
    if (slot.epoch == epoch_) lines[lines_ - 1 - live_after(slot.stamp)] = slot.line;
  }
  return lines;
}

/// Moves the recent stamps into the tree or, when stamps have run out, numbers the lines afresh.
void ReuseStack::close_recent() {
  if (now_ < stamp_limit_) {
    retired_[recent_start_ / 64] = ~recent_live_;
    add_to_tree(recent_start_ / 64, count_bits(~recent_live_));
    recent_start_ = now_;
    recent_live_ = 0;
    return;
  }
  for (Slot& slot : slots_) {
    if (slot.epoch == epoch_) slot.stamp = lines_ - 1 - live_after(slot.stamp);
  }
  reset_stamps();
}

void ReuseStack::grow() {
  const std::vector<Slot> old = std::exchange(slots_, std::vector<Slot>(slots_.size() * 2));
  --hash_shift_;
  for (const Slot& slot : old) {
    if (slot.epoch == epoch_) slot_of(slot.line) = {slot.line, lines_ - 1 - live_after(slot.stamp), epoch_};
  }
  reset_stamps();
}

/// Sizes the stamps for the table, whose lines must hold the first of them.
void ReuseStack::reset_stamps() {
  hash_shift_ = 64 - std::countr_zero(slots_.size());
  now_ = lines_;
  recent_start_ = now_ / 64 * 64;
  recent_live_ = (std::uint64_t{1} << (now_ % 64)) - 1;
  stamp_limit_ = static_cast<std::uint32_t>(slots_.size() * stamps_per_slot);
  retired_.assign(stamp_limit_ / 64, 0);
  std::uint32_t nodes = 0;
  levels_ = 0;
  for (std::uint32_t children = stamp_limit_ / 64; children > 1; ++levels_) {
    level_starts_[levels_] = nodes;
    children = (children + fan_out - 1) / fan_out;
    nodes += children;
  }
  nodes_.assign(nodes, {});
}

}  // namespace cachelens
