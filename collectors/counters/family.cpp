#include "counters/family.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "process/procfs.hpp"

namespace cachelens {
namespace {

using namespace std::chrono_literals;

/// Up to this many threads are all read whenever any has run.
constexpr std::size_t few_threads = 16;
/// The counters' clock and the scheduler's differ by up to a tenth, and a running thread's CPU clock lags.
constexpr double explained_share = 0.8;
constexpr auto least_to_judge = 50ms;
/// Below this yield, some thread has no counters: it was missed, or a setuid exec has stripped them.
constexpr double least_yield = 0.5;
constexpr auto retry_shortfall_after = 5s;
/// A latecomer that ends sooner has cost too little to start again for.
constexpr auto latecomer_grace = 500ms;

bool lives(pid_t pid, std::uint64_t start_ticks) {
  const auto stat = read_process_stat(pid);
  return stat && stat->start_ticks == start_ticks && !stat->has_ended();
}

}  // namespace

Family::Family(const CountedProcess& founder, const Program& program, DescriptorBudget& budget,
               Lineage& lineage, Clock::time_point now)
    : lineage_{lineage},
      founder_{founder.pid},
      threads_{founder.pid, program, budget},
      created_{now},
      last_tick_{now} {
  // Only now is it certain that the threads were the founder's, and not those of a stranger with its pid.
  const auto stat = read_process_stat(founder.pid);
  if (!stat || stat->start_ticks != founder.start_ticks) return;
  members_[founder.pid] = {founder.start_ticks, process_cpu_clock(founder.pid).value_or(founder.cpu),
                           stat->child_faults};
  if (threads_.size() > 0) lineage_.add(founder.pid, *this);
}

Family::~Family() {
  for (const auto& [pid, member] : members_) lineage_.remove(pid, *this);
}

bool Family::has(const CountedProcess& process) const {
  const auto member = members_.find(process.pid);
  return member != members_.end() && member->second.start_ticks == process.start_ticks;
}

void Family::adopt(const CountedProcess& process) {
  members_[process.pid] = {process.start_ticks, process.cpu};
  lineage_.add(process.pid, *this);
  ran_ = true;
}

void Family::update(const CountedProcess& member) {
  Duration& cpu = members_.at(member.pid).cpu;
  if (member.cpu <= cpu) return;
  recent_.used += member.cpu - cpu;
  cpu = member.cpu;
  ran_ = true;
}

void Family::release(pid_t pid) {
  ran_ = lost_member_ = true;
  // One that has moved stays a member, so that its new target waits until the family has been closed.
  if (threads_.size() > 0 && lives(pid, members_.at(pid).start_ticks)) {
    stale_ = true;
    return;
  }
  members_.erase(pid);
  lineage_.remove(pid, *this);
}

bool Family::has_lost_a_process() const {
  return lost_member_ || std::any_of(members_.begin(), members_.end(), [](const auto& member) {
           const auto stat = read_process_stat(member.first);
           return !stat || stat->has_ended() || stat->child_faults != member.second.child_faults;
         });
}

void Family::collect(Tally& tally, Clock::time_point now) {
  const Seconds elapsed = now - std::exchange(last_tick_, now);
  if (!latecomers_checked_ && now - created_ >= latecomer_grace) check_latecomers();
  if (std::exchange(ran_, false)) {
    recent_.counted += threads_.collect_active(tally);
    const bool explained = recent_.counted >= recent_.used * yield_ * explained_share;
    if (!explained || threads_.size() <= few_threads) return sweep(tally, now);
    if (recent_.used >= least_to_judge) balance(false);
    unvisited_ = threads_.size();
  }
  const auto share =
      static_cast<std::size_t>(std::ceil(static_cast<double>(threads_.size()) * (elapsed / dormant_period)));
  const std::size_t count = std::min(unvisited_, share);
  recent_.counted += threads_.collect_dormant(tally, count);
  unvisited_ -= count;
}

void Family::sweep(Tally& tally, Clock::time_point now) {
  recent_.counted += threads_.collect_dormant(tally, threads_.size());
  unvisited_ = 0;
  if (recent_.used.count() == 0) return;
  const double yield = Seconds{recent_.counted} / recent_.used;
  const bool low = yield < least_yield;
  yield_ = low ? 1 : std::min(1.0, yield);
  if (recent_.used < least_to_judge) return;
  // One low yield proves nothing: a long sweep counts time that the CPU clocks show only at the next tick.
  if (low && was_low_ && (!threads_.shortfall() || now - created_ >= retry_shortfall_after)) stale_ = true;
  balance(low);
}

void Family::balance(bool low) {
  recent_ = {};
  was_low_ = low;
}

void Family::check_latecomers() {
  latecomers_checked_ = true;
  const auto& late = threads_.latecomers();
  stale_ |= std::any_of(late.begin(), late.end(),
                        [&](pid_t thread) { return read_thread_stat(founder_, thread).has_value(); });
}

}  // namespace cachelens
