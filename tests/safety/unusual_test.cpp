// Each unusual target gets right figures or an honest state, and a usual one beside it keeps its figures.
#include <elf.h>
#include <sys/ptrace.h>
#include <sys/sysmacros.h>

#include <cstring>
#include <random>

#include "safety/watched.hpp"

using namespace cachelens;
using namespace cachelens::test;

namespace {

/// The usual target, which is `subjects`. It pauses often, to leave the CPUs to the others.
struct Bystander {
  [[nodiscard]] Command beside(std::vector<pid_t> pids) const {
    pids.insert(pids.begin(), usual.pid());
    return watching(pids);
  }

  Child usual = start_subject("polling");
};

std::string write_program(const TempDirectory& directory, const std::string& name, const std::string& bytes) {
  std::string path = directory.write(name, bytes);
  ::chmod(path.c_str(), 0755);
  return path;
}

template <typename Value>
std::string bytes_of(const Value& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

/// The kernel reads no section header, so the program runs whatever they say.
std::string with_random_sections(std::string program) {
  Elf64_Ehdr header;
  std::memcpy(&header, program.data(), sizeof header);
  std::mt19937 random{1};
  for (std::size_t at = header.e_shoff; at < program.size(); at += sizeof(Elf64_Shdr)) {
    for (std::size_t i = offsetof(Elf64_Shdr, sh_offset); i < sizeof(Elf64_Shdr); ++i)
      program[at + i] = static_cast<char>(random());
  }
  return program;
}

std::string spinning_32_bit_program() {
  constexpr Elf32_Addr base = 0x0804'8000;
  constexpr Elf32_Word headers = sizeof(Elf32_Ehdr) + sizeof(Elf32_Phdr);
  const std::string code = "\x8b\x04\x24\xeb\xfb";  // mov eax, [esp]; jmp to that
  const Elf32_Ehdr header{.e_ident = {ELFMAG0, 'E', 'L', 'F', ELFCLASS32, ELFDATA2LSB, EV_CURRENT},
                          .e_type = ET_EXEC,
                          .e_machine = EM_386,
                          .e_version = EV_CURRENT,
                          .e_entry = base + headers,
                          .e_phoff = sizeof(Elf32_Ehdr),
                          .e_ehsize = sizeof(Elf32_Ehdr),
                          .e_phentsize = sizeof(Elf32_Phdr),
                          .e_phnum = 1};
  const auto size = static_cast<Elf32_Word>(headers + code.size());
  const Elf32_Phdr segment{
      .p_type = PT_LOAD, .p_vaddr = base, .p_filesz = size, .p_memsz = size, .p_flags = PF_R | PF_X};
  return bytes_of(header) + bytes_of(segment) + code;
}

/// Puts a FIFO, and a device that never ends, where two programs were after they started.
void check_replaced_programs(const TempDirectory& directory, const Command& launcher,
                             const std::string& agent) {
  const std::string program = file_text(subjects_program);
  const Child first = launch(joined(launcher, {write_program(directory, "fifo", program), "polling"}));
  const Child second = launch(joined(launcher, {write_program(directory, "device", program), "polling"}));
  for (const char* name : {"fifo", "device"}) std::filesystem::remove(directory / name);
  // The kernel now shows the paths with a mark after them, so both spellings are taken.
  for (const std::string mark : {"", " (deleted)"}) {
    BOOST_TEST_REQUIRE(::mkfifo((directory / ("fifo" + mark)).c_str(), 0644) == 0);
    std::filesystem::create_symlink("/dev/zero", directory / ("device" + mark));
  }
  const Child usual = launch(joined(launcher, {write_program(directory, "usual", program), "polling"}));
  const ServedAgent served{watching({first.pid(), second.pid(), usual.pid()}), launcher, agent};
  for (const char* target : {"fifo", "device", "usual"}) expect_sweep(served, target);
}

}  // namespace

BOOST_AUTO_TEST_SUITE(unusual)

BOOST_FIXTURE_TEST_CASE(code_that_rewrites_itself, Bystander) {
  const Child subject = start_subject("rewriting");
  const ServedAgent agent{beside({subject.pid()})};
  expect_sweep(agent, "subjects-2", "[jit]");
  subject.signal(SIGUSR1);
  // Every access misses from now on, and the window holds the old samples too.
  BOOST_TEST(wait_until([&] {
    return agent.scrape().value("cache_miss_ratio", {target_label("subjects-2"), l1d, replayed}) > 0.4;
  }));
  expect_sweep(agent);
}

BOOST_FIXTURE_TEST_CASE(sixty_thousand_mappings, Bystander) {
  const Child subject = start_subject("many-mappings");
  const ServedAgent agent{beside({subject.pid()})};
  expect_sweep(agent, "subjects-2");
  expect_sweep(agent);
}

BOOST_FIXTURE_TEST_CASE(truncated_huge_and_malformed_programs, Bystander) {
  const TempDirectory directory;
  const std::string program = file_text(subjects_program);
  const Child truncated =
      launch({write_program(directory, "truncated", program.substr(0, program.size() / 2)), "polling"});
  const Child malformed =
      launch({write_program(directory, "malformed", with_random_sections(program)), "polling"});
  std::filesystem::resize_file(write_program(directory, "huge", program), std::uintmax_t{1} << 40);
  const Child huge = launch({directory / "huge", "polling"});

  const ServedAgent agent{beside({truncated.pid(), malformed.pid(), huge.pid()})};
  expect_sweep(agent, "truncated", "[truncated]");
  expect_sweep(agent, "malformed", "[malformed]");
  expect_sweep(agent, "huge");
  expect_sweep(agent);
}

BOOST_AUTO_TEST_CASE(a_fifo_or_a_device_where_the_program_was) {
  check_replaced_programs(TempDirectory{}, {}, cachelens_program);
}

BOOST_FIXTURE_TEST_CASE(the_same_for_a_user_who_must_find_files_by_name, PlainUser) {
  SKIP_UNLESS(may_sample(), "kernel.perf_event_paranoid is above 2");
  check_replaced_programs(directory, launcher, agent);
}

BOOST_FIXTURE_TEST_CASE(a_32_bit_program, Bystander) {
  const TempDirectory directory;
  const std::string path = write_program(directory, "narrow", spinning_32_bit_program());
  Child subject = Child::forked([&] { ::execl(path.c_str(), "narrow", nullptr); });
  BOOST_TEST_REQUIRE(
      wait_until([&] { return !subject.running() || read_process_stat(subject.pid())->name == "narrow"; }));
  SKIP_UNLESS(subject.running(), "this kernel runs no 32-bit program");

  ServedAgent agent{beside({subject.pid()})};
  BOOST_TEST(wait_until([&] { return holds(agent.process().err(), "narrow: replay follows only 64-bit"); }));
  expect_sweep(agent);
  const ScrapeText scrape = agent.fresh_scrape();
  BOOST_TEST(!scrape.value("cache_miss_ratio", {target_label("narrow"), replayed}));
  // Counters, where the machine has them, can still measure it.
  if (scrape.value("collector_up", {"hardware"}) != 1)
    BOOST_TEST(is_in_state(scrape, "narrow", "unsupported"));
}

BOOST_FIXTURE_TEST_CASE(a_traced_program_that_runs_and_one_that_is_stopped, Bystander) {
  const Child running = start_subject("polling");
  const Child stopped = start_subject("polling");
  SKIP_UNLESS(::ptrace(PTRACE_SEIZE, running.pid(), 0, 0) == 0, "ptrace is not allowed");
  BOOST_TEST_REQUIRE(::ptrace(PTRACE_ATTACH, stopped.pid(), 0, 0) == 0);
  BOOST_TEST_REQUIRE(::waitpid(stopped.pid(), nullptr, 0) == stopped.pid());

  const ServedAgent agent{beside({running.pid(), stopped.pid()})};
  expect_sweep(agent, "subjects-2");
  expect_sweep(agent);
  BOOST_TEST(wait_until([&] { return is_in_state(agent.scrape(), "subjects-3", "idle"); }));
  // The tracer has had nothing to hear of.
  BOOST_TEST(::waitpid(running.pid(), nullptr, WNOHANG) == 0);
}

BOOST_AUTO_TEST_CASE(a_real_time_thread_that_never_sleeps) {
  const std::vector<int> cpus = own_cpus();
  SKIP_UNLESS(cpus.size() >= 2, "it takes two CPUs");
  Child subject{joined(on_cpu(cpus.back()), {subjects_program, "real-time"})};
  SKIP_UNLESS(gets_ready(subject), "real-time priority is not allowed");
  const Child usual = start_subject("polling");
  usual.signal(SIGSTOP);
  const ServedAgent alone{watching({subject.pid()})};
  const ServedAgent both{watching({subject.pid(), usual.pid()})};
  subject.signal(SIGUSR1);
  usual.signal(SIGCONT);
  expect_sweep(alone);
  expect_sweep(both, "subjects-2");
  BOOST_TEST(subject.running());
  BOOST_TEST(holds_so_far(alone) == 0);
}

BOOST_AUTO_TEST_SUITE_END()
