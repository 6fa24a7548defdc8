#include "replay/x86/thread_block.hpp"

#include <tuple>

namespace cachelens::x86 {

// A goroutine's record begins with the bounds of its stack, and then a guard just above the lower one.
// The stack's size is a power of two.
bool runs_goroutine(Machine& machine) {
  Vector record;
  record.unknown = machine.memory.probe(machine.sampled_r14, record.bytes.data(), 24);
  const auto low = record.get<std::uint64_t>(0);
  const auto high = record.get<std::uint64_t>(1);
  const auto guard = record.get<std::uint64_t>(2);
  const bool asked_to_yield = static_cast<std::int64_t>(guard) < 0;
  return record.unknown == 0 && low <= machine.sampled_rsp && machine.sampled_rsp < high &&
         std::has_single_bit(high - low) && (asked_to_yield || (guard > low && guard - low < page_bytes));
}

void make_stand_in_thread_block(Machine& machine) {
  constexpr std::uint64_t base = ShadowMemory::stand_in_thread_block;
  const auto store = [&](std::int64_t offset, Value value) {
    std::ignore = machine.memory.store(base + static_cast<std::uint64_t>(offset), value, 8);
  };
  machine.has_thread_block = true;
  machine.set(reg::fs_base, {base});
  store(0, {base});  // the ABI has the block point to itself
  store(canary_offset, unknown_value);
  if (runs_goroutine(machine)) store(-8, {machine.sampled_r14});
}

}  // namespace cachelens::x86
