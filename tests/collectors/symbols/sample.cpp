// A library with one function of each kind that the symbolizer must tell apart.
#include <algorithm>
#include <cstdlib>
#include <numeric>

namespace {

__attribute__((noinline)) long local_function(long value) { return std::rand() % value; }

}  // namespace

extern "C" {

extern const int sum_line = __LINE__ + 1;
long sum(const long* values, long count) { return std::accumulate(values, values + count, 0L); }

void sort_down(long* values, long count) {
  std::sort(values, values + count, [](long a, long b) { return a > b; });
}

/// The linker discards this one, which leaves its lines at address 0.
__attribute__((visibility("hidden"))) void unused(long* values) { std::stable_sort(values, values + 99); }

extern const auto local_function_pointer = &local_function;
}
