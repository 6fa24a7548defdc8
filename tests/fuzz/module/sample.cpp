// Built into small ELF files, as seeds.
#include <bits/stl_algobase.h>

namespace sample {

template <typename T>
[[gnu::noinline]] T largest(const T* values, int count) {
  T best{};
  for (int i = 0; i < count; ++i) best = std::max(best, values[i]);
  return best;
}

double spread(const int* low, const double* high, int count) {
  if (count < 0) __builtin_trap();
  return largest(high, count) - largest(low, count);
}

}  // namespace sample
