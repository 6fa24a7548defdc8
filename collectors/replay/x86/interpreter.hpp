#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>

#include "cachelens/burst.hpp"
#include "replay/x86/memory_source.hpp"

namespace cachelens::x86 {

/// What a sample tells of a thread. Its vector and mask registers are unknown.
struct Registers {
  std::array<std::uint64_t, 16>
      general{};  ///< in encoding order: rax, rcx, rdx, rbx, rsp, rbp, rsi, rdi, r8...
  std::uint64_t ip = 0;
  std::uint64_t flags = 0;
  std::optional<std::uint64_t> fs_base;
};

struct Machine;

/// Follows x86-64 code without running it. Each value is either right or unknown. One interpreter
/// serves all targets, so that their decoded code shares one bound on memory.
class Interpreter {
 public:
  static constexpr std::uint32_t max_instructions = 1 << 18;

  Interpreter();
  ~Interpreter();

  /// Begins a burst. `memory` must live until `finish`.
  void start(const Registers& registers, MemorySource& memory);
  /// Runs about `instructions` more, to the end of a step; fewer if it has to decode or read pages.
  /// False once the burst has ended.
  bool run(std::uint32_t instructions);
  /// Whether the code that ran last needs the data that it walks through to find its way.
  [[nodiscard]] bool is_steered_by_data() const;
  /// The instructions that this burst has had to decode.
  [[nodiscard]] std::uint32_t decoded() const;
  /// Ends the burst here, but lets `run` go on with memory that need not be trusted, so that later bursts
  /// find more code decoded. False if it can't go on.
  [[nodiscard]] bool rehearse();
  /// The value of a general register now, if it is known.
  [[nodiscard]] std::optional<std::uint64_t> general(unsigned index) const;
  /// The accesses so far. Cheap enough to call while a thread is held.
  [[nodiscard]] std::span<const Access> accesses() const;
  [[nodiscard]] std::uint32_t executed() const;
  /// Everything that the burst knows now, for comparing with a real CPU.
  [[nodiscard]] Machine& machine();
  /// Wipes every value that came from the target, and describes the burst. Valid until the next `start`.
  const Burst& finish();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace cachelens::x86
