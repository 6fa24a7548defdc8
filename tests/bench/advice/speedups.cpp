// How much faster each program of tests/advice gets by doing as its advice says. Fails if one gains less
// than a tenth, or changes its result.
#include <fmt/core.h>

#include <sstream>

#include "advice/pairs.hpp"
#include "support/child.hpp"

namespace {

using namespace cachelens::test;

struct Timing {
  std::string checksum;
  double seconds = 0;
};

Timing time_function(const char* function) {
  Timing timing;
  std::istringstream{run({pairs_program, function, "0.5"}).out} >> timing.checksum >> timing.seconds;
  return timing;
}

}  // namespace

int main() {
  bool all_gain = true;
  for (const AdvicePair& pair : advice_pairs) {
    const Timing faulty = time_function(pair.faulty);
    const Timing fixed = time_function(pair.fixed);
    const double speedup = faulty.seconds / fixed.seconds;
    const bool same = faulty.checksum == fixed.checksum;
    fmt::print("{:<24}{:<20}{:<16}{:5.1f}x{}\n", pair.rule, pair.faulty, pair.fixed, speedup,
               same ? "" : "  results differ");
    all_gain &= same && speedup >= 1.1;
  }
  return all_gain ? 0 : 1;
}
