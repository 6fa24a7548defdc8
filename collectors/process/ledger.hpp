#pragma once

#include <chrono>
#include <cstdint>

#include "cachelens/snapshot.hpp"
#include "process/procfs.hpp"

namespace cachelens {

struct Account {
  std::chrono::nanoseconds cpu{};
  std::chrono::nanoseconds system{};  ///< part of `cpu`, but known only to a clock tick
  std::int64_t faults = 0;

  Account& operator+=(const Account& other);
  bool operator==(const Account&) const = default;
};

/// Turns the readings of one process into gains that are never negative and never counted twice.
///
/// When a process waits for a child, the kernel adds the child's whole life to the parent's account of
/// its children. That is the only record of children too brief to be seen, but it repeats whatever was
/// seen of the others. So a child that goes leaves its parent a debt, which is paid before anything is
/// gained.
class Ledger {
 public:
  void record(const TaskStat& stat, std::chrono::nanoseconds clock);
  /// Whether it has waited for a child since the last settlement.
  [[nodiscard]] bool has_reaped() const { return children_ != settled_children_; }

  /// For a child that has gone, and whose gains were counted.
  void deduct(const Ledger& child);
  /// For a child that has gone, and whose own gains were not counted, so are due here.
  void inherit_debts(const Ledger& child);
  /// For a child that has gone, and of whose life an unknown part is not due here.
  void disregard_next_reaping() { disregarded_ = 2; }

  /// What was gained since the last settlement.
  [[nodiscard]] Account settle();

 private:
  Account own_;
  Account children_;
  Account settled_own_;
  Account settled_children_;
  Account new_debt_;
  Account old_debt_;
  int disregarded_ = 0;  ///< settlements left in which to expect that reaping
};

/// Splits gains into user and system time that add up exactly, though system time arrives in steps.
class UsageSplitter {
 public:
  [[nodiscard]] Usage split(const Account& gain);

 private:
  std::chrono::nanoseconds system_due_{};
};

}  // namespace cachelens
