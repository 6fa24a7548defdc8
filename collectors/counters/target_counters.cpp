#include "counters/target_counters.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "counters/cgroup_counters.hpp"

namespace cachelens {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

/// Compares the CPU time that the counters saw with the kernel's account, over periods long enough for
/// late reads and children not yet found to even out.
class Audit {
 public:
  enum class Finding : std::uint8_t { pending, balanced, unbalanced };

  Finding add(const CounterInterval& interval, Clock::time_point now, bool deficit_matters) {
    counted_ += interval.counted.value_or(0s);
    used_ += interval.used;
    if (!began_) began_ = now;
    if (now - *began_ < 30s) return Finding::pending;
    const bool off = counted_ > 1.25 * used_ + 200ms || (deficit_matters && counted_ + 200ms < 0.5 * used_);
    *this = {};
    return off ? Finding::unbalanced : Finding::balanced;
  }

 private:
  std::optional<Clock::time_point> began_;
  Seconds counted_{};
  Seconds used_{};
};

/// One program on one target: through its cgroup where that works, and thread by thread otherwise.
class Session {
 public:
  Session(SharedCounting& shared, std::shared_ptr<const Program> program)
      : shared_{shared}, tally_{std::move(program)}, by_process_{shared, tally_} {}
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;

  void read(const CountedTarget& target, Clock::time_point now, CounterInterval& interval) {
    if (target.cgroup != cgroup_) switch_to(target.cgroup);
    if (by_cgroup_) read_cgroup(target);
    if (!by_cgroup_) by_process_.tick(target.processes, now);
    tally_.drain(interval);
    const auto finding = audit_.add(interval, now, by_cgroup_.has_value());
    if (finding == Audit::Finding::pending) return;
    if (by_cgroup_ && (finding == Audit::Finding::unbalanced || !by_cgroup_->is_current()))
      switch_to(cgroup_);
    if (finding == Audit::Finding::unbalanced) by_process_.mark_stale();
  }

  void close(CounterInterval& interval) {
    switch_to({});
    by_process_.close();
    tally_.drain(interval);
  }

  [[nodiscard]] const Tally& tally() const { return tally_; }
  [[nodiscard]] bool by_cgroup() const { return by_cgroup_.has_value(); }
  [[nodiscard]] const ProcessCounters& by_process() const { return by_process_; }

 private:
  /// A cgroup that can't be counted, for want of privilege or descriptors, leaves the threads' counters be.
  void switch_to(const std::string& cgroup) {
    if (by_cgroup_) by_cgroup_->collect(tally_);
    by_cgroup_.reset();
    in_cgroup_.clear();
    cgroup_ = cgroup;
    if (cgroup.empty()) return;
    auto counters = CgroupCounters::open(cgroup, tally_.program(), shared_.budget);
    if (!counters) return;
    by_process_.close();
    Tally overlap{tally_.shared_program()};  // the threads' counters have seen this already
    counters->collect(overlap);
    by_cgroup_ = std::move(*counters);
    tally_.mark_open();
  }

  void read_cgroup(const CountedTarget& target) {
    std::chrono::nanoseconds cpu{};
    bool changed = in_cgroup_.size() != target.processes.size();
    shared_.lineage.begin_tick();
    for (const CountedProcess& process : target.processes) {
      cpu += process.cpu;
      if (in_cgroup_.contains(process.pid)) continue;
      changed = true;
      // It may have come from another target, which must stop counting it.
      if (Family* family = shared_.lineage.trace(process).family) family->mark_stale();
    }
    if (std::exchange(cpu_, cpu) != cpu || target.used > 0s || changed) by_cgroup_->collect(tally_);
    if (!changed) return;
    if (!by_cgroup_->is_current()) switch_to(cgroup_);
    in_cgroup_.clear();
    for (const CountedProcess& process : target.processes) in_cgroup_.insert(process.pid);
  }

  SharedCounting& shared_;
  Tally tally_;
  ProcessCounters by_process_;
  std::string cgroup_;  ///< the last that was offered, whether or not it could be counted
  std::optional<CgroupCounters> by_cgroup_;
  std::unordered_set<pid_t> in_cgroup_;
  std::chrono::nanoseconds cpu_{};
  Audit audit_;
};

}  // namespace

class TargetCounters::State {
 public:
  std::shared_ptr<CounterHost> host;
  std::optional<Session> session;  ///< declared last, since it draws on the host

  void close(CounterInterval& interval) {
    if (session) session->close(interval);
    session.reset();
  }
};

TargetCounters::TargetCounters(std::shared_ptr<CounterHost> host) : state_{std::make_unique<State>()} {
  state_->host = std::move(host);
}

TargetCounters::TargetCounters(TargetCounters&&) noexcept = default;
TargetCounters& TargetCounters::operator=(TargetCounters&&) noexcept = default;
TargetCounters::~TargetCounters() = default;

CounterInterval TargetCounters::read(const CountedTarget& target, Clock::time_point now) {
  CounterHost& host = *state_->host;
  std::optional<Session>& session = state_->session;
  CounterInterval interval{.used = target.used};
  host.regrow(now);
  if (session && (target.processes.empty() || session->tally().shared_program() != host.program()))
    state_->close(interval);
  if (target.processes.empty() || host.program()->groups.empty()) return interval;
  if (!session) session.emplace(host.shared_, host.program());
  session->read(target, now, interval);
  host.relieve(session->tally().starved(), now);
  return interval;
}

CounterInterval TargetCounters::finish(Seconds used) { return read({.used = used}); }

std::vector<std::string> TargetCounters::notes() const {
  if (!state_->session) return {};
  std::vector<std::string> notes = state_->session->by_process().notes();
  for (const auto& [group, hopeless] : state_->session->tally().starved()) {
    std::vector<std::string_view> names{group->names.begin(), group->names.end()};
    for (const Role role : group->roles.list()) names.push_back(name_of(role));
    notes.push_back(
        fmt::format("the group of {} never ran lately: other events hold the counters that it needs",
                    fmt::join(names, ", ")));
  }
  return notes;
}

bool TargetCounters::by_cgroup() const { return state_->session && state_->session->by_cgroup(); }

bool TargetCounters::denied() const { return state_->session && state_->session->by_process().denied(); }

}  // namespace cachelens
