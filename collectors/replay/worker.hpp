#pragma once

#include <map>
#include <memory>
#include <unordered_set>

#include "replay/address_spaces.hpp"
#include "replay/budget.hpp"
#include "replay/follower.hpp"
#include "replay/mailbox.hpp"
#include "replay/thread_picker.hpp"

namespace cachelens {

/// The replay thread: shares the budget among the targets, and posts what their samples yield.
class Worker {
 public:
  Worker(const ReplayOptions& options, const UsableCpus& cpus, std::shared_ptr<Mailbox> mailbox,
         std::uint64_t shift);

  /// Returns when its shift is over.
  void run();
  [[nodiscard]] Symbolizer& symbolizer() { return follower_.symbolizer(); }

 private:
  struct Target {
    std::vector<FollowedProcess> processes;
    double cores = 0;
    double share = 0;  ///< of a core
    ThreadPicker picker;
    TargetModel model;
    Budget budget;
    Clock::time_point last_tally;
    Clock::time_point rested;  ///< from having kept the worker waiting

    [[nodiscard]] Clock::time_point due() const { return std::max(budget.due(share), rested); }
  };
  using Targets = std::map<std::uint64_t, Target>;

  void adopt(FollowedTargets targets);
  [[nodiscard]] Targets::iterator next_target();
  [[nodiscard]] std::optional<Targets::iterator> await_turn();
  [[nodiscard]] Result<Attempt> sample(Target& target);
  void post(std::uint64_t id, Target& target, Result<Attempt> attempt, Seconds cost);

  double share_;
  std::shared_ptr<Mailbox> mailbox_;
  std::uint64_t shift_;
  Follower follower_;
  AddressSpaces spaces_;
  Targets targets_;
  std::unordered_set<pid_t> listed_;
  std::size_t busy_targets_ = 0;
  Budget budget_;
  Clock::time_point next_tidying_;
  Random random_{std::random_device{}()};
};

}  // namespace cachelens
