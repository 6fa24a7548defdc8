#include "process/ledger.hpp"

#include <algorithm>
#include <utility>

namespace cachelens {
namespace {

using std::chrono::nanoseconds;

nanoseconds time_of(std::uint64_t ticks) { return std::chrono::round<nanoseconds>(ticks_to_seconds(ticks)); }

Account least(const Account& a, const Account& b) {
  return {std::min(a.cpu, b.cpu), std::min(a.system, b.system), std::min(a.faults, b.faults)};
}

/// `a` less `b`, or 0 where `b` is more.
Account excess(const Account& a, const Account& b) {
  const Account common = least(a, b);
  return {a.cpu - common.cpu, a.system - common.system, a.faults - common.faults};
}

void pay(Account& debt, Account& funds) { funds = excess(funds, std::exchange(debt, excess(debt, funds))); }

}  // namespace

Account& Account::operator+=(const Account& other) {
  cpu += other.cpu;
  system += other.system;
  faults += other.faults;
  return *this;
}

void Ledger::record(const TaskStat& stat, nanoseconds clock) {
  own_ += excess({clock, time_of(stat.system_ticks), static_cast<std::int64_t>(stat.faults)}, own_);
  children_ += excess({time_of(stat.child_user_ticks + stat.child_system_ticks),
                       time_of(stat.child_system_ticks), static_cast<std::int64_t>(stat.child_faults)},
                      children_);
}

void Ledger::deduct(const Ledger& child) {
  new_debt_ += child.settled_own_;
  new_debt_ += child.settled_children_;
  inherit_debts(child);
}

void Ledger::inherit_debts(const Ledger& child) {
  new_debt_ += child.new_debt_;
  new_debt_ += child.old_debt_;
  disregarded_ = std::max(disregarded_, child.disregarded_);
}

Account Ledger::settle() {
  const bool reaped = has_reaped();
  Account gain = excess(children_, std::exchange(settled_children_, children_));
  pay(old_debt_, gain);
  pay(new_debt_, gain);
  // A debt is due by the reading after it arose. If it is still unpaid, somebody else waited for that
  // child, or nobody did; all that can yet come is what the two tick counts have rounded off.
  old_debt_ = least(old_debt_, {time_of(2), time_of(1), 0});
  old_debt_ += std::exchange(new_debt_, {});
  if (disregarded_ > 0) {
    disregarded_ = reaped ? 0 : disregarded_ - 1;
    gain = {};
  }
  return gain += excess(own_, std::exchange(settled_own_, own_));
}

Usage UsageSplitter::split(const Account& gain) {
  system_due_ += gain.system;
  const nanoseconds system = std::min(system_due_, gain.cpu);
  system_due_ -= system;
  return {gain.cpu - system, system, static_cast<std::uint64_t>(gain.faults)};
}

}  // namespace cachelens
