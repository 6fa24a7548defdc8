#include <cstdio>
#include <vector>

namespace shop {
template <typename Value>
struct Ledger {
  std::vector<Value> values = std::vector<Value>(1 << 20, 1);
  __attribute__((noipa)) Value total() const;
};

template <typename Value>
Value Ledger<Value>::total() const {
  Value sum = 0;
  for (const Value value : values) sum = sum * 31 + value;  // hot
  return sum;
}
}  // namespace shop

int main() {
  const shop::Ledger<unsigned long> ledger;
  std::puts("ready");
  std::fflush(stdout);
  for (;;) ledger.total();
}
