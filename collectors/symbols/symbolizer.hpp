#pragma once

#include <sys/types.h>

#include <cstdint>
#include <memory>
#include <optional>

#include "cachelens/function.hpp"

namespace cachelens {

struct Mapping;

/// Names the code of running processes. One serves all targets, from one thread. Both calls may read a
/// target's files, and so may block for as long as its file system does.
class Symbolizer {
 public:
  Symbolizer();
  ~Symbolizer();

  /// The function at `address`, which lies in `mapping` of process `pid`. Code without a symbol counts under
  /// one function per module, named `[module]`. While anyone holds a function, the same code gives that
  /// same object, in any process.
  [[nodiscard]] CodeLocation locate(pid_t pid, const Mapping& mapping, std::uint64_t address);

  /// Absent without debug information. Works after the process has gone.
  [[nodiscard]] std::optional<SourceLine> line_of(const CodeLocation& location);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace cachelens
