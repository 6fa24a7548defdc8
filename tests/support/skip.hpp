#pragma once

#include <boost/test/unit_test.hpp>

/// Ends the test case, saying why, on a machine that can't run it.
#define SKIP_UNLESS(condition, reason)                                                                      \
  do {                                                                                                      \
    if (!(condition)) {                                                                                     \
      BOOST_TEST_MESSAGE("SKIPPED " << boost::unit_test::framework::current_test_case().full_name() << ": " \
                                    << reason); /* NOLINT(bugprone-macro-parentheses) */                    \
      return;                                                                                               \
    }                                                                                                       \
  } while (false)
