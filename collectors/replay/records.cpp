#include "replay/records.hpp"

#include <linux/hw_breakpoint.h>

#include <ctime>

namespace cachelens {
namespace {

// The kernel's x86 order is ax bx cx dx si di bp sp ip flags, six segment registers, then r8 to r15.
constexpr std::uint64_t sampled_registers = 0xff03ff;
constexpr std::array<std::uint8_t, 16> sample_index{0, 2, 3, 1, 7, 6, 4, 5, 10, 11, 12, 13, 14, 15, 16, 17};
constexpr std::size_t ip_index = 8;
constexpr std::size_t flags_index = 9;

// The two kinds of sample share a ring, and are told apart by their length.
constexpr std::size_t timer_words = 3 + 18;  // ids, time, ABI, registers
constexpr std::size_t trap_words = 3;        // address, count, time running
constexpr std::size_t switch_words = 2;      // ids, time

perf_event_attr user_mode_attributes() {
  perf_event_attr attr{};
  attr.exclude_kernel = 1;
  attr.exclude_hv = 1;
  attr.use_clockid = 1;
  attr.clockid = CLOCK_MONOTONIC;
  return attr;
}

Clock::time_point time_of(std::uint64_t word) { return Clock::time_point{std::chrono::nanoseconds{word}}; }

TimerRecord parse_timer(std::span<const std::uint64_t> body) {
  TimerRecord timer{.pid = static_cast<pid_t>(body[0]),
                    .time = time_of(body[1]),
                    .is_64_bit = body[2] == PERF_SAMPLE_REGS_ABI_64};
  const auto values = body.subspan(3);
  for (std::size_t i = 0; i < sample_index.size(); ++i) timer.registers.general[i] = values[sample_index[i]];
  timer.registers.ip = values[ip_index];
  timer.registers.flags = values[flags_index];
  return timer;
}

}  // namespace

perf_event_attr timer_attributes(std::chrono::nanoseconds period, bool leader) {
  perf_event_attr attr = user_mode_attributes();
  attr.type = PERF_TYPE_SOFTWARE;
  attr.config = PERF_COUNT_SW_CPU_CLOCK;
  attr.sample_period = period.count();
  attr.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_REGS_USER;
  attr.sample_regs_user = sampled_registers;
  attr.disabled = leader;
  attr.wakeup_events = leader ? 1 : 0;
  attr.context_switch = leader;
  attr.sample_id_all = leader;
  return attr;
}

perf_event_attr trap_attributes(std::uint64_t address) {
  perf_event_attr attr = user_mode_attributes();
  attr.type = PERF_TYPE_BREAKPOINT;
  attr.bp_type = HW_BREAKPOINT_RW;
  attr.bp_addr = address;
  attr.bp_len = HW_BREAKPOINT_LEN_8;
  attr.sample_period = 1;
  attr.sample_type = PERF_SAMPLE_ADDR | PERF_SAMPLE_READ;
  attr.read_format = PERF_FORMAT_TOTAL_TIME_RUNNING;
  attr.disabled = 1;
  return attr;
}

ReplayRecord parse_record(const RingRecord& record) {
  const auto body = record.body;
  if (record.header.type == PERF_RECORD_SAMPLE && body.size() == timer_words) return parse_timer(body);
  if (record.header.type == PERF_RECORD_SAMPLE && body.size() == trap_words) {
    return Trap{body[0], std::chrono::nanoseconds{body[2]}};
  }
  if (record.header.type == PERF_RECORD_SWITCH && body.size() == switch_words) {
    return SwitchRecord{time_of(body[1]), (record.header.misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT) != 0};
  }
  return {};
}

}  // namespace cachelens
