#pragma once

#include "replay/x86/machine.hpp"

namespace cachelens::x86 {

/// Where C libraries keep the stack canary, from the base of `fs`.
inline constexpr std::int64_t canary_offset = 0x28;

/// Whether the sampled thread was running Go code, which keeps its goroutine in r14 and zero in xmm15.
[[nodiscard]] bool runs_goroutine(Machine& machine);

/// Gives a thread whose `fs` base is not known a private block, so that it can read back what it stores.
void make_stand_in_thread_block(Machine& machine);

}  // namespace cachelens::x86
