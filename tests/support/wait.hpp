#pragma once

#include <algorithm>
#include <chrono>
#include <thread>

namespace cachelens::test {

/// Polls until `condition` holds, and says whether it did. The limit only keeps a failure from hanging.
template <typename Condition>
[[nodiscard]] bool wait_until(Condition condition, std::chrono::seconds limit = std::chrono::seconds{60}) {
  using namespace std::chrono_literals;
  const auto deadline = std::chrono::steady_clock::now() + limit;
  for (auto pause = 1ms; !condition(); pause = std::min(pause * 2, 50ms)) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(pause);
  }
  return true;
}

}  // namespace cachelens::test
