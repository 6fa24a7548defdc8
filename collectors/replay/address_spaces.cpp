#include "replay/address_spaces.hpp"

#include <algorithm>

namespace cachelens {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t max_spaces = 16;
constexpr std::size_t max_mappings = 70'000;
constexpr auto longest_trusted = 5s;

}  // namespace

bool AddressSpaces::is_current(const Entry& entry, const TaskStat& stat) const {
  if (stat.stack_start != entry.stat.stack_start) return false;  // exec, or another process
  const auto age = Clock::now() - entry.opened;
  const bool changed = entry.space.has_gaps() || stat.virtual_bytes != entry.stat.virtual_bytes;
  return age < entry.cost / share_ || (!changed && age < longest_trusted);
}

Result<AddressSpace*> AddressSpaces::of(const PickedThread& thread) {
  const auto found =
      std::find_if(entries_.begin(), entries_.end(), [&](const Entry& e) { return e.pid == thread.pid; });
  if (found != entries_.end()) {
    entries_.splice(entries_.begin(), entries_, found);
    if (is_current(*found, thread.stat)) return &found->space;
    entries_.pop_front();
  }
  const auto started = Clock::now();
  const Seconds spent_before = thread_cpu_time();
  auto space = AddressSpace::open(thread.pid, thread.stat.pid);
  if (!space) return fail(space.error());
  entries_.push_front(
      {thread.pid, thread.stat, started, thread_cpu_time() - spent_before, std::move(*space)});

  std::size_t mappings = 0;
  std::size_t spaces = 0;
  entries_.remove_if([&](const Entry& entry) {
    mappings += entry.space.mappings();
    return ++spaces > max_spaces || (spaces > 1 && mappings > max_mappings);
  });
  return &entries_.front().space;
}

void AddressSpaces::trim() {
  const auto now = Clock::now();
  entries_.remove_if(
      [&](const Entry& entry) { return now - entry.opened > 2 * longest_trusted + entry.cost / share_; });
}

}  // namespace cachelens
