// Usage: bench_interpreter speed|ends|check BURSTS COMMAND...
// Starts COMMAND, stops it again and again, and follows a burst from each stop, on the CPU where it ran.
//   speed  prints the cost of an instruction, the median burst in a hold, and why bursts end
//   ends   also lists the instructions at which they end
//   check  steps the program beside each burst, and prints any difference
#include <fmt/format.h>
#include <sched.h>

#include <algorithm>
#include <chrono>
#include <map>
#include <thread>

#include "support/child.hpp"
#include "traced_thread.hpp"

namespace cachelens::test {
namespace {

using namespace std::chrono_literals;
using Nanoseconds = std::chrono::duration<double, std::nano>;

constexpr Nanoseconds hold = 500us;
/// Long enough for the program to push the interpreter out of the core's caches.
constexpr auto pause = 10ms;

Nanoseconds now() { return std::chrono::steady_clock::now().time_since_epoch(); }

class TimedMemory : public MemoryWithClock {
 public:
  using MemoryWithClock::MemoryWithClock;

  bool read_code(std::uint64_t address, std::span<std::byte, x86::page_bytes> page) override {
    const Nanoseconds begin = now();
    const bool read = MemoryWithClock::read_code(address, page);
    spent += now() - begin;
    ++pages;
    return read;
  }

  Nanoseconds spent{};
  double pages = 0;
};

double median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return values.empty() ? 0 : values[values.size() / 2];
}

/// An instruction at which bursts end.
struct Place {
  int bursts = 0;
  std::string approach;  ///< the last instructions of the shortest
  std::uint32_t shortest = ~0U;

  void add(const Burst& burst, const ChildMemory& memory) {
    constexpr std::size_t last_steps = 4;
    ++bursts;
    if (burst.executed >= shortest) return;
    shortest = burst.executed;
    approach.clear();
    for (const Step& step : std::span{burst.steps}.last(std::min(last_steps, burst.steps.size()))) {
      for (const Instruction& instruction :
           std::span{burst.instructions}.subspan(step.first_instruction, step.count)) {
        approach += fmt::format("           {}\n", memory.describe(instruction.address));
      }
    }
  }
};

/// Medians leave out the bursts in which the machine ran something else.
struct Results {
  std::vector<double> lengths, nanoseconds_each, pages, finish_microseconds;
  std::map<std::string, int> ends;
  std::map<std::string, Place> places;
  double guessing_bursts = 0;

  void measure(x86::Interpreter& interpreter, const TracedThread& thread, pid_t child) {
    TimedMemory memory{child};
    const x86::Registers registers = thread.registers();
    const Nanoseconds begin = now();
    interpreter.start(registers, memory);
    while (interpreter.run(1000) && now() - begin < hold) {
    }
    const Nanoseconds held_until = now();
    const std::uint64_t last = interpreter.machine().ip;
    const Burst& burst = interpreter.finish();
    finish_microseconds.push_back((now() - held_until) / 1us);
    lengths.push_back(burst.executed);
    pages.push_back(memory.pages);
    if (burst.executed >= 1000)
      nanoseconds_each.push_back((held_until - begin - memory.spent).count() / burst.executed);
    guessing_bursts += burst.guessed_branches != 0 ? 1 : 0;
    ++ends[std::string{name_of(burst.end)}];
    if (burst.end != BurstEnd::limit)
      places[fmt::format("{} at {}", name_of(burst.end), memory.describe(last))].add(burst, memory);
  }

  void print(bool with_places) const {
    const double percent = 100.0 / static_cast<double>(lengths.size());
    fmt::print(
        "{:5.2f} ns/instruction  median {:6.0f} instructions, {:3.0f} pages, {:3.0f} us to finish  guessing "
        "{:.0f}%  ends:",
        median(nanoseconds_each), median(lengths), median(pages), median(finish_microseconds),
        guessing_bursts * percent);
    for (const auto& [name, count] : ends) fmt::print(" {} {:.0f}%", name, count * percent);
    fmt::print("\n");
    if (!with_places) return;
    for (const auto& [name, place] : places) {
      fmt::print("{:6} {}, after {} or more\n", place.bursts, name, place.shortest);
      if (place.bursts * percent >= 5 && !name.starts_with("system_call")) fmt::print("{}", place.approach);
    }
  }
};

void stay_on_this_cpu() {
  cpu_set_t cpus;
  CPU_ZERO(&cpus);
  CPU_SET(::sched_getcpu(), &cpus);
  ::sched_setaffinity(0, sizeof cpus, &cpus);
}

int follow_command(const std::string& mode, std::size_t bursts, const Command& command) {
  stay_on_this_cpu();
  const Child child{command};
  std::this_thread::sleep_for(2s);
  x86::Interpreter interpreter;
  Results results;
  std::uint64_t compared = 0;
  for (std::size_t done = 0; done < bursts;) {
    std::this_thread::sleep_for(pause);
    const TracedThread thread{child.pid()};
    if (thread.in_system_call()) continue;
    // The first half only fills the cache of decoded code.
    if (done++ == bursts / 2) results = {};
    if (mode != "check") {
      results.measure(interpreter, thread, child.pid());
      continue;
    }
    ChildMemory memory{child.pid()};
    const Lockstep result = run_in_lockstep(interpreter, thread, memory, 5000);
    interpreter.finish();
    compared += result.compared;
    if (!result.fault.empty()) throw std::runtime_error{result.fault};
  }
  if (mode == "check") {
    fmt::print("{} instructions agree with the CPU\n", compared);
  } else {
    results.print(mode == "ends");
  }
  return 0;
}

}  // namespace
}  // namespace cachelens::test

int main(int count, char** arguments) try {
  if (count < 4) throw std::invalid_argument{"usage: bench_interpreter speed|ends|check BURSTS COMMAND..."};
  return cachelens::test::follow_command(arguments[1], std::stoul(arguments[2]),
                                         {arguments + 3, arguments + count});
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
