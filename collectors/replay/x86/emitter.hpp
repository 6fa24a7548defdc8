#pragma once

#include <Zydis/Zydis.h>

#include <array>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "replay/x86/machine.hpp"

namespace cachelens::x86 {

using Operand = ZydisDecodedOperand;

struct Decoded {
  ZydisDecodedInstruction instruction;
  std::array<Operand, ZYDIS_MAX_OPERAND_COUNT> operands;

  /// Hidden ones too.
  [[nodiscard]] std::span<const Operand> all_operands() const {
    return {operands.data(), instruction.operand_count};
  }
};

enum class RegisterFile : std::uint8_t { other, general, high_byte, mask, vector, mmx };

struct RegisterName {
  RegisterFile file = RegisterFile::other;
  Register index = reg::zero;
  std::uint8_t size = 0;
};

[[nodiscard]] RegisterName name_of(ZydisRegister name);
[[nodiscard]] inline RegisterName register_of(const Operand& operand) {
  return operand.type == ZYDIS_OPERAND_TYPE_REGISTER ? name_of(operand.reg.value) : RegisterName{};
}
[[nodiscard]] inline bool is_memory(const Operand& operand) {
  return operand.type == ZYDIS_OPERAND_TYPE_MEMORY;
}
[[nodiscard]] inline bool is_immediate(const Operand& operand) {
  return operand.type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
}
[[nodiscard]] inline bool is_vector(const Operand& operand) {
  return register_of(operand).file == RegisterFile::vector;
}
[[nodiscard]] inline bool is_mmx(const Operand& operand) {
  return register_of(operand).file == RegisterFile::mmx;
}
[[nodiscard]] inline bool is_written(const Operand& operand) {
  return (operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0;
}
[[nodiscard]] inline bool is_read(const Operand& operand) {
  return (operand.actions & ZYDIS_OPERAND_ACTION_MASK_READ) != 0;
}
[[nodiscard]] inline bool same_register(const Operand& a, const Operand& b) {
  return a.type == ZYDIS_OPERAND_TYPE_REGISTER && b.type == a.type && a.reg.value == b.reg.value;
}
[[nodiscard]] inline std::uint8_t size_of(const Operand& operand) {
  return static_cast<std::uint8_t>(operand.size / 8);
}
[[nodiscard]] inline Use use_of(const Operand& operand) {
  return !is_written(operand) ? Use::read : is_read(operand) ? Use::modify : Use::write;
}

/// Handlers of one operation for 1, 2, 4 and 8 bytes.
using BySize = std::array<Handler, 4>;
[[nodiscard]] inline Handler for_size(const BySize& handlers, unsigned size) {
  return handlers[std::countr_zero(size) % handlers.size()];
}

/// What is known of an instruction beyond its decoding.
struct Context {
  bool feeds_packed_arithmetic = false;  ///< its result goes where values are not followed
  bool cancels_itself = false;           ///< its result is the same whatever its inputs hold
  bool checks_canary = false;            ///< it branches on a comparison with the stack canary
};

/// Turns one instruction into micro-ops.
class Emitter {
 public:
  Emitter(const Decoded& decoded, std::vector<Op>& ops, std::uint8_t ordinal, std::int32_t end_offset,
          Context context);

  [[nodiscard]] const ZydisDecodedInstruction& instruction() const { return decoded_.instruction; }
  [[nodiscard]] std::span<const Operand> all_operands() const { return decoded_.all_operands(); }
  /// The operands as the manuals list them, without a write mask.
  [[nodiscard]] const Operand& operand(unsigned index) const {
    return decoded_.operands[index + (index > 0 && has_mask_operand_ ? 1 : 0)];
  }
  [[nodiscard]] unsigned operand_count() const {
    return instruction().operand_count_visible - (has_mask_operand_ ? 1U : 0U);
  }
  [[nodiscard]] std::uint8_t operand_size() const { return instruction().operand_width / 8; }
  [[nodiscard]] bool is_legacy() const { return instruction().encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY; }
  /// The write mask, or `reg::zero` if there is none.
  [[nodiscard]] Register mask() const;
  /// From the start of the block to the next instruction.
  [[nodiscard]] std::int32_t end_offset() const { return end_offset_; }
  [[nodiscard]] Context context() const { return context_; }

  void emit(Op op);
  /// Emits `op` with the address of `memory`.
  void emit(Op op, const Operand& memory);
  [[nodiscard]] Register temporary() { return next_temporary_++; }
  [[nodiscard]] Register constant(std::uint64_t value);
  void copy(Register target, Register source, unsigned size);

  /// A register that holds an integer operand, loaded first if need be.
  [[nodiscard]] Register read(const Operand& operand);
  /// The register to compute an integer operand in. `write` then puts it in its place.
  [[nodiscard]] Register place_for(const Operand& operand);
  void write(const Operand& operand, Register value);

 private:
  const Decoded& decoded_;
  std::vector<Op>& ops_;
  std::uint8_t ordinal_;
  std::int32_t end_offset_;
  Context context_;
  bool has_mask_operand_;
  Register next_temporary_ = reg::first_temporary;
};

/// How to translate a mnemonic. `translate` gives false for a form that it doesn't model.
struct Rule {
  bool (*translate)(Emitter&, const Rule&) = nullptr;
  Handler handler = nullptr;
  std::uint8_t variant = 0;
};

/// For an instruction whose handler needs no operands.
inline bool translate_plain(Emitter& emitter, const Rule& rule) {
  emitter.emit({.run = rule.handler, .size = emitter.operand_size(), .variant = rule.variant});
  return true;
}

/// `names` are mnemonics between spaces. Each also stands for its AVX form, with a `v` in front.
struct NamedRule {
  std::string_view names;
  Rule rule;
};

[[nodiscard]] std::span<const NamedRule> arithmetic_rules();
[[nodiscard]] std::span<const NamedRule> bit_rules();
[[nodiscard]] std::span<const NamedRule> control_rules();
[[nodiscard]] std::span<const NamedRule> hash_rules();
[[nodiscard]] std::span<const NamedRule> move_rules();
[[nodiscard]] std::span<const NamedRule> processor_rules();
[[nodiscard]] std::span<const NamedRule> scalar_float_rules();
[[nodiscard]] std::span<const NamedRule> string_rules();
[[nodiscard]] std::span<const NamedRule> vector_arithmetic_rules();
[[nodiscard]] std::span<const NamedRule> vector_compare_rules();
[[nodiscard]] std::span<const NamedRule> vector_move_rules();
[[nodiscard]] std::span<const NamedRule> vector_shuffle_rules();

/// Records the accesses of any instruction that goes on to the next, and makes its outputs unknown.
void translate_unmodelled(Emitter& emitter);
/// Ends a block that has no branch.
void emit_fall_through(Emitter& emitter);
void emit_stop(Emitter& emitter, BurstEnd why);
[[nodiscard]] bool is_conditional_branch(const Op& op);

}  // namespace cachelens::x86
