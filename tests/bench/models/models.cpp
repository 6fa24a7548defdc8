// CPU time per access of the simulator's parts and of `record_access`, as the best of five runs.
#include <ctime>
#include <functional>
#include <random>

#include "cachelens/cachelens.hpp"

namespace {

using namespace cachelens;
using Indices = std::vector<std::uint64_t>;

constexpr std::uint64_t side = 1024;
constexpr int passes = 4;

template <typename Touch>
double nanoseconds_each(const Indices& indices, Touch touch) {
  double best = HUGE_VAL;
  for (int run = 0; run < 5; ++run) {
    std::uint64_t sum = 0;
    const std::clock_t started = std::clock();
    for (int pass = 0; pass < passes; ++pass) {
      for (const std::uint64_t index : indices) sum += touch(index);
    }
    asm volatile("" : : "r"(sum));
    best = std::min(best, static_cast<double>(std::clock() - started) * 1e9 / CLOCKS_PER_SEC);
  }
  return best / passes / static_cast<double>(indices.size());
}

void measure(std::string_view walk, const std::function<std::uint64_t(std::uint64_t)>& index_of) {
  Indices indices(side * side);
  for (std::uint64_t i = 0; i < indices.size(); ++i) indices[i] = index_of(i);
  AccessTracker tracker{{side, side}};
  LruCache cache{{32 << 10, 8}, 64};
  LineUseCache use_cache{{48 << 10, 12}, 64};
  ReuseStack stack;
  StrideTracker steps;
  fmt::print(
      "{:<14}{:>14.1f}{:>10.1f}{:>14.1f}{:>12.1f}{:>15.1f}\n", walk,
      nanoseconds_each(indices, [&](auto i) { return tracker.record_access(i).has_value(); }),
      nanoseconds_each(indices, [&](auto i) { return cache.touch(i / 16).hit; }),
      nanoseconds_each(indices, [&](auto i) { return use_cache.touch(i / 16, i % 16 * 4, 4).evicted.used; }),
      nanoseconds_each(indices, [&](auto i) { return stack.touch(i / 16); }),
      nanoseconds_each(indices, [&](auto i) { return steps.record(i) + steps.commonest()[0].count; }));
}

}  // namespace

int main() {
  std::mt19937_64 random{1};
  fmt::print("ns an access   record_access  LruCache  LineUseCache  ReuseStack  StrideTracker\n");
  measure("rows", [](auto i) { return i; });
  measure("columns", [](auto i) { return i % side * side + i / side; });
  measure("tiles", [](auto i) { return (i / 16384 * 16 + i / 16 % 16) * side + i / 256 % 64 * 16 + i % 16; });
  measure("three streams", [](auto i) { return i % 3 * 300'000 + i / 3; });
  measure("random 16 KiB", [&](auto) { return random() % 4096; });
  measure("random 64 KiB", [&](auto) { return random() % 16384; });
  measure("random 4 MiB", [&](auto) { return random() % (side * side); });
}
