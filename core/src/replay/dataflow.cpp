#include "cachelens/dataflow.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace cachelens {
namespace {

constexpr std::uint32_t no_load = ~std::uint32_t{0};
constexpr std::size_t stretches = 3;
constexpr std::uint32_t stretch_instructions = 700;
constexpr float instructions_per_cycle = 5;
constexpr float load_cycles = 4;
constexpr std::size_t reorder_window = 256;
constexpr int longest_chase_loop = 4;

/// When a value is ready, and the load that it waited for.
struct Value {
  float ready = 0;
  std::uint32_t load = no_load;
};

/// An out-of-order core with nothing to wait for but its own results.
class Core {
 public:
  explicit Core(std::vector<std::uint32_t>& address_sources) : address_sources_{address_sources} {}

  void execute(const Instruction& instruction, std::uint32_t index, const Access* access) {
    float& retired_long_ago = retired_[count_++ % reorder_window];
    issued_ = std::max(issued_ + 1 / instructions_per_cycle, retired_long_ago);
    Value result = latest(instruction.reads);
    if (access && access->reads) result = later(result, load(instruction, index, access->address));
    result.ready = std::max(result.ready, issued_);
    // A plain load or store passes its value on; the stack pointer is updated for free.
    if (!access || instruction.latency > 1) result.ready += instruction.latency;
    if (access && access->writes) stored_[slot_of(access->address)] = {access->address, result};
    for (RegisterSet rest = instruction.writes & ~stack_pointer; rest != 0; rest &= rest - 1) {
      registers_[std::countr_zero(rest)] = result;
    }
    retired_long_ago = finished_ = std::max(finished_, result.ready);
  }

  /// A step ends in a branch, of which a core takes about one a cycle.
  void end_step() { step_ended_ = issued_ = std::max(issued_, step_ended_ + 0.75F); }
  [[nodiscard]] float cycles() const { return std::max(finished_, issued_); }
  [[nodiscard]] std::size_t instructions() const { return count_; }

 private:
  static constexpr RegisterSet stack_pointer = 1 << 4;
  struct Stored {
    std::uint64_t address = 0;
    Value value;
  };

  static Value later(Value a, Value b) {
    const Value& last = a.ready > b.ready ? a : b;
    return {last.ready, last.load != no_load ? last.load : std::min(a.load, b.load)};
  }
  [[nodiscard]] std::size_t slot_of(std::uint64_t address) const { return address / 4 % stored_.size(); }

  [[nodiscard]] Value latest(RegisterSet registers) const {
    Value value;
    for (; registers != 0; registers &= registers - 1)
      value = later(value, registers_[std::countr_zero(registers)]);
    return value;
  }

  Value load(const Instruction& instruction, std::uint32_t index, std::uint64_t address) {
    const Value pointer = latest(instruction.address_reads);
    // A value that was only parked in memory still comes from where it came from.
    if (const Stored& stored = stored_[slot_of(address)]; stored.address == address) {
      return {std::max(stored.value.ready, pointer.ready) + load_cycles / 2, stored.value.load};
    }
    if (pointer.load != no_load) address_sources_[index] = pointer.load;
    return {std::max(pointer.ready, issued_) + load_cycles, index};
  }

  std::vector<std::uint32_t>& address_sources_;
  std::array<Value, 64> registers_{};
  std::array<Stored, 127> stored_{};
  std::array<float, reorder_window> retired_{};
  std::size_t count_ = 0;
  float issued_ = 0;
  float finished_ = 0;
  float step_ended_ = 0;
};

void run_stretch(const Burst& burst, std::span<const Step> steps, Core& core) {
  for (const Step& step : steps) {
    if (core.instructions() >= stretch_instructions) return;
    const std::size_t end = &step == &burst.steps.back() ? burst.accesses.size() : (&step + 1)->first_access;
    std::size_t next = step.first_access;
    for (std::uint32_t index = step.first_instruction; index < step.first_instruction + step.count; ++index) {
      const auto is_ours = [&] { return next < end && burst.accesses[next].instruction == index; };
      core.execute(burst.instructions[index], index, is_ours() ? &burst.accesses[next] : nullptr);
      while (is_ours()) ++next;
    }
    core.end_step();
  }
}

}  // namespace

Dataflow trace_dataflow(const Burst& burst, std::span<const Step> steps) {
  std::vector<std::uint32_t> address_sources(burst.instructions.size(), no_load);
  double cycles = 0;
  std::size_t instructions = 0;
  for (std::size_t stretch = 0; stretch < stretches; ++stretch) {
    Core core{address_sources};
    run_stretch(burst, steps.subspan(steps.size() * stretch / stretches), core);
    cycles += core.cycles();
    instructions += core.instructions();
  }

  Dataflow dataflow{.chases = std::vector<bool>(address_sources.size())};
  if (instructions > 0) dataflow.cycles_per_instruction = cycles / static_cast<double>(instructions);
  for (std::uint32_t index = 0; index < address_sources.size(); ++index) {
    std::uint32_t source = address_sources[index];
    for (int hop = 0; hop < longest_chase_loop && source != no_load && source != index; ++hop) {
      source = address_sources[source];
    }
    dataflow.chases[index] = source == index;
  }
  return dataflow;
}

std::uint32_t BranchModel::surprises(const Burst& burst, std::span<const Step> steps) {
  constexpr std::uint64_t mixer = 0x9e3779b97f4a7c15;
  std::uint32_t count = 0;
  std::uint64_t from = 0;
  std::uint64_t path = 0;
  for (const Step& step : steps) {
    const std::uint64_t to = burst.instructions[step.first_instruction].address * mixer;
    const auto digest = static_cast<std::uint8_t>(to >> 56);
    const bool usual = std::exchange(by_address_[from >> (64 - index_bits)], digest) == digest;
    const bool as_last_time = std::exchange(by_path_[(path * mixer) >> (64 - index_bits)], digest) == digest;
    count += !usual && !as_last_time;
    from = to;
    path = path << 5 ^ to >> 48;
  }
  return count;
}

}  // namespace cachelens
