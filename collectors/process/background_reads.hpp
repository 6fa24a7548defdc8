#pragma once

#include <sys/types.h>

#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>

namespace cachelens {

/// Runs reads that a process can block for as long as it likes. Each stuck read costs a thread, and
/// delays the others once, briefly.
class BackgroundReads {
 public:
  static constexpr std::size_t max_threads = 32;

  /// Runs on the thread that calls `collect`.
  using Completion = std::function<void()>;
  /// Runs on another thread, perhaps after its owner has gone, so it must own all that it uses.
  using Read = std::function<Completion()>;

  BackgroundReads();
  BackgroundReads(BackgroundReads&&) noexcept = default;
  ~BackgroundReads();

  /// Does nothing, and gives false, while an earlier read of that process is unanswered.
  bool submit(pid_t pid, Read read);
  /// Waits at most `patience` for the reads submitted since the last call, then completes all that are done.
  void collect(std::chrono::milliseconds patience);

 private:
  struct Shared;
  std::shared_ptr<Shared> shared_;
};

}  // namespace cachelens
