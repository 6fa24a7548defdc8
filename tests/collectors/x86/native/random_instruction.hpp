#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <random>
#include <span>
#include <vector>

#include "replay/x86/emitter.hpp"

namespace cachelens::test {

using Random = std::mt19937_64;

struct RandomInstruction {
  std::array<std::uint8_t, ZYDIS_MAX_INSTRUCTION_LENGTH> bytes{};
  x86::Decoded decoded{};

  [[nodiscard]] std::span<const std::uint8_t> code() const {
    return {bytes.data(), decoded.instruction.length};
  }
};

/// Valid encodings made of random fields, at most `per_form` for each opcode, encoding and kind of operand.
[[nodiscard]] std::vector<RandomInstruction> random_instructions(Random& random, unsigned tries,
                                                                 unsigned per_form);

/// Favours the values at which arithmetic changes its behaviour.
[[nodiscard]] std::uint64_t random_word(Random& random);
void fill_randomly(Random& random, std::span<std::uint8_t> bytes);

}  // namespace cachelens::test
