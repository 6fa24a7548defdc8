#include "random_instruction.hpp"

#include <bit>
#include <unordered_map>

namespace cachelens::test {
namespace {

/// Random bytes behind prefixes that make a valid instruction likely.
std::array<std::uint8_t, ZYDIS_MAX_INSTRUCTION_LENGTH> random_encoding(Random& random) {
  std::array<std::uint8_t, ZYDIS_MAX_INSTRUCTION_LENGTH> bytes{};
  x86::write_as(bytes.data(), random());
  x86::write_as(&bytes[7], random());
  std::size_t length = 0;
  const auto put = [&](std::uint64_t byte) { bytes[length++] = static_cast<std::uint8_t>(byte); };
  const auto one_in = [&](unsigned n) { return random() % n == 0; };
  const auto second_source = [&] { return one_in(2) ? 0x78 : random() & 0x78; };
  const auto implied_prefix = [&] { return one_in(2) ? 1 : random() % 4; };
  if (one_in(32)) put(0x64);
  if (one_in(32)) put(0x67);
  const std::uint64_t map = 1 + random() % 3;
  if (one_in(3)) {
    if (one_in(3)) put(0x66);
    if (one_in(3)) put(std::array{0xf2, 0xf3, 0xf2, 0xf3, 0xf0}[random() % 5]);
    if (one_in(2)) put(0x40 + random() % 16);
    if (!one_in(4)) put(0x0f);
    if (length > 0 && bytes[length - 1] == 0x0f && map > 1) put(map == 2 ? 0x38 : 0x3a);
  } else if (one_in(2)) {
    put(0xc4);
    put((one_in(2) ? 0xe0 : random() & 0xe0) | map);
    put((random() & 0x84) | second_source() | (one_in(2) ? 0x40 : 0) | implied_prefix());
  } else {
    put(0x62);
    put((random() & 0xf0) | map);
    put((random() & 0x80) | second_source() | 4 | implied_prefix());
    put((one_in(4) ? 0x80 : 0) | random() % 3 << 5 | (one_in(6) ? 0x10 : 0) | (one_in(4) ? 0 : 8) |
        (one_in(2) ? random() % 8 : 0));
  }
  if (one_in(3)) bytes[length + 1] |= 0xc0;
  return bytes;
}

}  // namespace

std::vector<RandomInstruction> random_instructions(Random& random, unsigned tries, unsigned per_form) {
  ZydisDecoder decoder;
  ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  std::unordered_map<std::uint64_t, unsigned> seen;
  std::vector<RandomInstruction> found;
  RandomInstruction candidate;
  for (unsigned i = 0; i < tries; ++i) {
    candidate.bytes = random_encoding(random);
    ZydisDecodedInstruction& decoded = candidate.decoded.instruction;
    ZydisDecoderContext context;
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, &context, candidate.bytes.data(),
                                                    candidate.bytes.size(), &decoded)))
      continue;
    const std::uint64_t form = std::uint64_t{decoded.mnemonic} << 32 | decoded.opcode << 16 |
                               decoded.encoding << 8 | (decoded.raw.modrm.mod == 3 ? 1 : 0);
    if (seen[form]++ >= per_form) continue;
    ZydisDecoderDecodeOperands(&decoder, &context, &decoded, candidate.decoded.operands.data(),
                               decoded.operand_count);
    found.push_back(candidate);
  }
  return found;
}

std::uint64_t random_word(Random& random) {
  const auto small = static_cast<std::int64_t>(random() % 41) - 20;
  switch (random() % 9) {
    case 0: return static_cast<std::uint64_t>(small);
    case 1: return (std::uint64_t{1} << ((8 << random() % 4) - 1)) + static_cast<std::uint64_t>(small / 10);
    case 2:
      return std::rotl(x86::low_bits(static_cast<unsigned>(random() % 65)), static_cast<int>(random() % 64));
    case 3: return random() >> random() % 64;
    case 4: return std::bit_cast<std::uint64_t>(static_cast<double>(small) / 4);
    case 5: return std::bit_cast<std::uint32_t>(static_cast<float>(small) / 4) * std::uint64_t{0x1'0000'0001};
    case 6: return random() & 0x8101'8101'0303'0303;
    default: return random();
  }
}

void fill_randomly(Random& random, std::span<std::uint8_t> bytes) {
  for (std::size_t at = 0; at < bytes.size(); at += 8) x86::write_as(&bytes[at], random_word(random));
}

}  // namespace cachelens::test
