#pragma once

#include <sys/types.h>

#include <chrono>
#include <csignal>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace cachelens::test {

using Command = std::vector<std::string>;

/// The built agent.
inline const std::string cachelens_program = CACHELENS_BUILD_DIR "/cachelens";

/// A process that a test started. It is killed and waited for when its owner goes, and dies with the
/// thread that started it. Its standard output and error are captured.
class Child {
 public:
  /// Runs a program, found through PATH, and returns once it has been executed.
  explicit Child(const Command& command, const std::string& input = {});
  /// Runs `body` in a fork of this process, which then exits with 0.
  [[nodiscard]] static Child forked(const std::function<void()>& body);
  Child(Child&& other) noexcept;
  Child& operator=(Child&& other) noexcept;
  ~Child();

  [[nodiscard]] pid_t pid() const { return pid_; }
  /// Does nothing once the child has been waited for.
  void signal(int number) const;
  [[nodiscard]] bool running();
  /// The exit status, or 128 plus the signal. Kills the child and throws when the time is up.
  int wait(std::chrono::seconds limit = std::chrono::seconds{120});
  /// Signals it, and waits.
  int stop(int number = SIGTERM);
  /// All that it has written so far.
  [[nodiscard]] std::string out() const;
  [[nodiscard]] std::string err() const;

 private:
  Child() = default;
  void start(const std::function<void()>& body, const std::string& input);

  pid_t pid_ = 0;
  int out_ = -1;
  int err_ = -1;
  std::optional<int> status_;
};

struct Finished {
  int status = 0;
  std::string out;
  std::string err;
};

/// Runs a program to its end.
[[nodiscard]] Finished run(const Command& command, const std::string& input = {});
/// Runs the built agent to its end.
[[nodiscard]] Finished run_cachelens(Command arguments, const std::string& input = {});

}  // namespace cachelens::test
