#include "counters/known_loops.hpp"

#include <sys/auxv.h>

#include <algorithm>
#include <numeric>
#include <random>

namespace cachelens {
namespace {

// Written in assembly, so that no compiler or option changes what is executed.
#if defined(__x86_64__)
#define REPEAT(rounds, before, body, after) \
  asm volatile(before "\n1: " body "\ndec %0\njnz 1b\n" after : "+r"(rounds) : : "cc", "xmm0")
#define ZERO "xorps %%xmm0, %%xmm0"
#define ZERO_WIDE "vxorps %%xmm0, %%xmm0, %%xmm0"

void add(Loop loop, std::uint64_t rounds) {
  if (loop == Loop::scalar_double) REPEAT(rounds, ZERO, "addsd %%xmm0, %%xmm0", "");
  if (loop == Loop::single_128) REPEAT(rounds, ZERO, "addps %%xmm0, %%xmm0", "");
  if (loop == Loop::single_256) REPEAT(rounds, ZERO_WIDE, "vaddps %%ymm0, %%ymm0, %%ymm0", "vzeroupper");
  if (loop == Loop::single_512) REPEAT(rounds, ZERO_WIDE, "vaddps %%zmm0, %%zmm0, %%zmm0", "vzeroupper");
}

bool has_instructions(Loop loop) {
  if (loop == Loop::single_256) return __builtin_cpu_supports("avx");
  if (loop == Loop::single_512) return __builtin_cpu_supports("avx512f");
  return loop != Loop::sve;
}

void flush(const void* line) { asm volatile("clflush (%0)\nmfence" : : "r"(line) : "memory"); }
#else
#define REPEAT(rounds, before, body, after) \
  asm volatile(before "\n1: " body "\nsubs %0, %0, #1\nb.ne 1b\n" after : "+r"(rounds) : : "cc", "v0")
#define ZERO "movi v0.2d, #0"

void add(Loop loop, std::uint64_t rounds) {
  if (loop == Loop::scalar_double) REPEAT(rounds, ZERO, "fadd d0, d0, d0", "");
  if (loop == Loop::single_128) REPEAT(rounds, ZERO, "fadd v0.4s, v0.4s, v0.4s", "");
  if (loop == Loop::sve) REPEAT(rounds, ZERO, ".inst 0x65800000 // fadd z0.s, z0.s, z0.s", "");
}

bool has_instructions(Loop loop) {
  if (loop == Loop::sve) return (::getauxval(AT_HWCAP) & HWCAP_SVE) != 0;
  return loop != Loop::single_256 && loop != Loop::single_512;
}

void flush(const void* line) { asm volatile("dc civac, %0\ndsb sy" : : "r"(line) : "memory"); }
#endif

void branch_at_random(std::uint64_t rounds) {
  static std::minstd_rand random;  // goes on from where it was, or the predictor would learn it
  while (rounds-- > 0) {
    if ((random() & 0x100) != 0) asm volatile("nop");
  }
}

}  // namespace

void count_down(std::uint64_t rounds) { REPEAT(rounds, "", "", ""); }

// At 128 KiB, the lines overflow every L1D and fit every L2.
KnownLoops::KnownLoops() : lines_(rounds) {
  std::vector<std::size_t> order(lines_.size());
  std::iota(order.begin(), order.end(), 0);
  std::shuffle(order.begin(), order.end(), std::minstd_rand{});
  for (std::size_t i = 0; i < order.size(); ++i)
    lines_[order[i]].next = &lines_[order[(i + 1) % order.size()]];
}

bool KnownLoops::can_run(Loop loop) { return has_instructions(loop); }

void KnownLoops::prepare(Loop loop) const {
  run(loop);
  if (loop != Loop::memory_loads) return;
  for (const Line& line : lines_) flush(&line);
}

void KnownLoops::run(Loop loop) const {
  switch (loop) {
    case Loop::countdown: return count_down(rounds);
    case Loop::branches: return branch_at_random(rounds);
    case Loop::l2_loads:
    case Loop::memory_loads: {
      const Line* line = lines_.data();
      for (std::uint64_t round = 0; round < rounds; ++round) line = line->next;
      asm volatile("" : : "r"(line));
      return;
    }
    default: return add(loop, rounds);
  }
}

}  // namespace cachelens
