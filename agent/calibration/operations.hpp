#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "cachelens/result.hpp"
#include "cachelens/snapshot.hpp"

// The work that `calibrate` times.
namespace cachelens {

struct Workbench {
  Host host;
  std::string openblas;  ///< the library's name or path
};

/// Does one problem on so many threads, and gives the time that the work itself took.
using TimedRun = std::function<Result<Seconds>(std::uint32_t threads)>;

struct Operation {
  std::string_view name;
  bool needs_openblas;
  std::uint64_t first_size;
  std::uint64_t telling_size;  ///< threads that have not won by this size are taken never to
  std::uint64_t last_size;
  /// Loads OpenBLAS if it needs it, and that starts threads.
  Result<TimedRun> (*prepare)(std::uint64_t size, const Workbench& bench);
};

/// The quickest first.
[[nodiscard]] std::span<const Operation> operations();

/// Whether `library` loads, is OpenBLAS, and can use threads. Leaves it unloaded.
[[nodiscard]] Result<> check_openblas(const std::string& library);

}  // namespace cachelens
