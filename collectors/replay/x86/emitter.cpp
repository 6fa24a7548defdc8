#include "replay/x86/emitter.hpp"

#include "replay/x86/thread_block.hpp"

namespace cachelens::x86 {
namespace {

constexpr auto register_names = [] {
  std::array<RegisterName, ZYDIS_REGISTER_MAX_VALUE + 1> names{};
  const auto add = [&](int first, int count, RegisterFile file, int index, std::uint8_t size) {
    for (int i = 0; i < count; ++i) names[first + i] = {file, static_cast<Register>(index + i), size};
  };
  add(ZYDIS_REGISTER_AL, 4, RegisterFile::general, 0, 1);
  add(ZYDIS_REGISTER_AH, 4, RegisterFile::high_byte, 0, 1);
  add(ZYDIS_REGISTER_SPL, 12, RegisterFile::general, 4, 1);
  add(ZYDIS_REGISTER_AX, 16, RegisterFile::general, 0, 2);
  add(ZYDIS_REGISTER_EAX, 16, RegisterFile::general, 0, 4);
  add(ZYDIS_REGISTER_RAX, 16, RegisterFile::general, 0, 8);
  add(ZYDIS_REGISTER_K0, 8, RegisterFile::mask, reg::k0, 8);
  add(ZYDIS_REGISTER_MM0, 8, RegisterFile::mmx, reg::mm0, 8);
  add(ZYDIS_REGISTER_XMM0, 32, RegisterFile::vector, 0, 16);
  add(ZYDIS_REGISTER_YMM0, 32, RegisterFile::vector, 0, 32);
  add(ZYDIS_REGISTER_ZMM0, 32, RegisterFile::vector, 0, 64);
  return names;
}();

void set_constant(Machine& m, const Op* op) {
  const auto high = static_cast<std::uint64_t>(op->displacement) << 32;
  m.set(op->target, {high | static_cast<std::uint32_t>(op->immediate)});
  proceed(m, op);
}

void copy_register(Machine& m, const Op* op) {
  m.set(op->target, m.get(op->source, op->size), op->size);
  proceed(m, op);
}

void read_high_byte(Machine& m, const Op* op) {
  m.set(op->target,
        {m.bits[op->source] >> 8 & 0xff, static_cast<std::uint8_t>(m.unknown[op->source] >> 1 & 1)});
  proceed(m, op);
}

void write_high_byte(Machine& m, const Op* op) {
  const Value low = m.get<std::uint8_t>(op->target);
  const Value high = m.get<std::uint8_t>(op->source);
  m.set<std::uint16_t>(
      op->target, {high.bits << 8 | low.bits, static_cast<std::uint8_t>(high.unknown << 1 | low.unknown)});
  proceed(m, op);
}

template <typename T>
void load(Machine& m, const Op* op) {
  if (!m.knows_address(op)) return m.stop_at_unknown_address(op);
  const std::uint64_t address = m.address(op);
  m.record(op, address, sizeof(T), static_cast<Use>(op->variant));
  m.set(op->target, m.memory.load<T>(address));
  proceed(m, op);
}

/// The load has recorded the access of an operand that is modified.
template <typename T>
void store(Machine& m, const Op* op) {
  if (!m.knows_address(op)) return m.stop_at_unknown_address(op);
  const std::uint64_t address = m.address(op);
  if (static_cast<Use>(op->variant) == Use::write) m.record(op, address, sizeof(T), Use::write);
  if (!m.memory.store<T>(address, m.get<T>(op->source))) return m.stop_at_changed_code(op);
  proceed(m, op);
}

constexpr BySize loads{load<std::uint8_t>, load<std::uint16_t>, load<std::uint32_t>, load<std::uint64_t>};
constexpr BySize stores{store<std::uint8_t>, store<std::uint16_t>, store<std::uint32_t>,
                        store<std::uint64_t>};

/// An address of `size` bytes, in the segment whose base is in `source`.
void form_address(Machine& m, const Op* op) {
  if (op->source == reg::fs_base && !m.has_thread_block) make_stand_in_thread_block(m);
  const bool known =
      (m.get(op->base, op->size).unknown | m.get(op->index, op->size).unknown | m.unknown[op->source]) == 0;
  m.set(reg::address,
        known ? Value{(m.address(op) & low_bits(8 * op->size)) + m.bits[op->source]} : unknown_value);
  proceed(m, op);
}

void forget_address(Machine& m, const Op* op) {
  m.set(reg::address, unknown_value);
  proceed(m, op);
}

}  // namespace

RegisterName name_of(ZydisRegister name) { return register_names[name]; }

Emitter::Emitter(const Decoded& decoded, std::vector<Op>& ops, std::uint8_t ordinal, std::int32_t end_offset,
                 Context context)
    : decoded_{decoded},
      ops_{ops},
      ordinal_{ordinal},
      end_offset_{end_offset},
      context_{context},
      has_mask_operand_{decoded.instruction.operand_count_visible > 1 &&
                        decoded.operands[1].encoding == ZYDIS_OPERAND_ENCODING_MASK} {}

Register Emitter::mask() const {
  const RegisterName name = name_of(instruction().avx.mask.reg);
  return name.file == RegisterFile::mask && name.index != reg::k0 ? name.index : reg::zero;
}

void Emitter::emit(Op op) {
  op.ordinal = ordinal_;
  ops_.push_back(op);
}

void Emitter::emit(Op op, const Operand& memory) {
  const ZydisDecodedOperandMem& parts = memory.mem;
  const bool relative = parts.base == ZYDIS_REGISTER_RIP || parts.base == ZYDIS_REGISTER_EIP;
  const std::int64_t displacement = parts.disp.value + (relative ? end_offset_ : 0);
  op.base = relative ? reg::block : name_of(parts.base).index;
  op.index = parts.type == ZYDIS_MEMOP_TYPE_VSIB ? reg::zero : name_of(parts.index).index;
  op.shift = static_cast<std::uint8_t>(parts.scale == 0 ? 0 : std::countr_zero(parts.scale));
  op.displacement = static_cast<std::int32_t>(displacement);
  if (op.displacement != displacement) {  // such an address has no index
    op.index = constant(static_cast<std::uint64_t>(displacement));
    op.shift = 0;
    op.displacement = 0;
  }
  const bool segmented = parts.type != ZYDIS_MEMOP_TYPE_AGEN &&
                         (parts.segment == ZYDIS_REGISTER_FS || parts.segment == ZYDIS_REGISTER_GS);
  if (segmented || instruction().address_width != 64) {
    Op address = op;
    address.run = segmented && parts.segment == ZYDIS_REGISTER_GS ? forget_address : form_address;
    address.source = segmented ? reg::fs_base : reg::zero;
    address.size = instruction().address_width / 8;
    emit(address);
    op.base = reg::address;
    op.index = reg::zero;
    op.displacement = 0;
  }
  emit(op);
}

Register Emitter::constant(std::uint64_t value) {
  const Register target = temporary();
  emit({.run = set_constant,
        .displacement = static_cast<std::int32_t>(value >> 32),
        .immediate = static_cast<std::int32_t>(value),
        .target = target});
  return target;
}

void Emitter::copy(Register target, Register source, unsigned size) {
  emit({.run = copy_register, .target = target, .source = source, .size = static_cast<std::uint8_t>(size)});
}

Register Emitter::read(const Operand& operand) {
  if (is_immediate(operand)) return constant(operand.imm.value.u);
  const Register value = place_for(operand);
  if (is_memory(operand)) {
    emit({.run = for_size(loads, size_of(operand)),
          .target = value,
          .variant = static_cast<std::uint8_t>(use_of(operand))},
         operand);
  } else if (register_of(operand).file == RegisterFile::high_byte) {
    emit({.run = read_high_byte, .target = value, .source = register_of(operand).index});
  }
  return value;
}

Register Emitter::place_for(const Operand& operand) {
  const RegisterName name = register_of(operand);
  return name.file == RegisterFile::general || name.file == RegisterFile::mask ? name.index : temporary();
}

void Emitter::write(const Operand& operand, Register value) {
  const RegisterName name = register_of(operand);
  if (is_memory(operand)) {
    emit({.run = for_size(stores, size_of(operand)),
          .source = value,
          .variant = static_cast<std::uint8_t>(use_of(operand))},
         operand);
  } else if (name.file == RegisterFile::high_byte) {
    emit({.run = write_high_byte, .target = name.index, .source = value});
  } else if (name.index != value) {
    copy(name.index, value, name.size);
  }
}

}  // namespace cachelens::x86
