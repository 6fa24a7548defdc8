#pragma once

#include <sys/types.h>

#include <csignal>
#include <optional>
#include <string>
#include <vector>

#include "cachelens/result.hpp"
#include "kernel/descriptor.hpp"

namespace cachelens {

/// The command of `report -- COMMAND`. It is forked first and executed later, so that it can be attached
/// to in between. It is never signalled; if its owner goes before `release`, it never runs.
class LaunchedCommand {
 public:
  /// `mask` is the signal mask that it starts with.
  [[nodiscard]] static Result<LaunchedCommand> fork(const std::vector<std::string>& words,
                                                    bool output_to_stderr, const sigset_t& mask);

  [[nodiscard]] pid_t pid() const { return pid_; }
  /// Lets it go on, and returns once it has been executed.
  [[nodiscard]] Result<> release();
  /// Its exit status as a shell gives it, once it has ended. It stays a zombie, so its accounts can be read.
  [[nodiscard]] std::optional<int> status() const;
  /// Waits for its end, and gives that status.
  int wait() const;

 private:
  LaunchedCommand(pid_t pid, std::string program, Descriptor channel)
      : pid_{pid}, program_{std::move(program)}, channel_{std::move(channel)} {}

  pid_t pid_;
  std::string program_;
  Descriptor channel_;
};

}  // namespace cachelens
