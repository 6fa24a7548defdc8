#pragma once

#include "support/skip.hpp"

namespace cachelens::test {

/// Moves the rest of the test program into a PID namespace with a /proc of its own, where an agent that
/// picks its own targets sees only what the tests started. Use it as BOOST_TEST_GLOBAL_FIXTURE(PidNamespace).
struct PidNamespace {
  PidNamespace();

  /// False where the kernel or a container refused.
  [[nodiscard]] static bool entered();
};

}  // namespace cachelens::test

#define SKIP_UNLESS_ISOLATED() \
  SKIP_UNLESS(cachelens::test::PidNamespace::entered(), "no PID namespace can be made here")
