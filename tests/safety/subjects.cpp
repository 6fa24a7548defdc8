// Programs that are hard to follow or easy to harm.
//
//   subjects KIND [WORDS...]
//
// Each prints "ready" and the address of its data once it is set up. Nearly all of them spend their time in
// `sweep`, where one access in eight misses L1D.
#include <fcntl.h>
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <span>
#include <string_view>
#include <thread>

namespace subjects {

using namespace std::chrono_literals;
using Number = std::uint64_t;
using Numbers = std::span<Number>;

constexpr std::size_t page_bytes = 4096;
constexpr std::size_t page_numbers = page_bytes / sizeof(Number);

char** command_line;
Numbers swept;
volatile Number sink;
std::atomic<bool> prompted;  ///< by SIGUSR1

void require(bool condition, const char* call) {
  if (condition) return;
  std::perror(call);
  std::_Exit(1);
}

Numbers map_numbers(std::size_t bytes, int file = -1, int protection = PROT_READ | PROT_WRITE) {
  void* memory = ::mmap(nullptr, bytes, protection, MAP_PRIVATE | (file < 0 ? MAP_ANONYMOUS : 0), file, 0);
  require(memory != MAP_FAILED, "mmap");
  ::madvise(memory, bytes, MADV_NOHUGEPAGE);
  return {static_cast<Number*>(memory), bytes / sizeof(Number)};
}

void say_ready(const void* address = swept.data()) { std::printf("ready %p\n", address); }

std::chrono::nanoseconds used_by_thread() {
  timespec time{};
  ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds{time.tv_sec} + std::chrono::nanoseconds{time.tv_nsec};
}

__attribute__((always_inline)) inline void sweep_for(std::chrono::nanoseconds time) {
  for (const auto end = used_by_thread() + time; used_by_thread() < end;) {
    for (int pass = 0; pass < 16; ++pass) {
      Number sum = 0;
      for (const Number number : swept) sum += number;
      sink = sum;
    }
  }
}

extern "C" __attribute__((noipa)) void sweep(std::chrono::nanoseconds time) { sweep_for(time); }
extern "C" __attribute__((noipa)) void sweep_in_bursts(std::chrono::nanoseconds time) { sweep_for(time); }

/// Reads a word of each page, and needs its value, 0, to find the next.
extern "C" __attribute__((noipa)) void hop(Numbers pages) {
  Number at = 0;
  while (at < pages.size()) {
    at += pages[at] + page_numbers;
    for (int turn = 0; turn < 1000; ++turn) asm volatile("");
  }
  sink = at;
}

template <typename Step>
[[noreturn]] void forever(Step step) {
  while (true) step();
}

template <typename Step>
[[noreturn]] void ready_then(Step step, const void* address = swept.data()) {
  say_ready(address);
  forever(step);
}

void keep_sweeping() {
  forever([] { sweep(1s); });
}

void steady() {
  say_ready();
  keep_sweeping();
}

pid_t fork_to(void (*body)()) {
  const pid_t child = ::fork();
  require(child >= 0, "fork");
  if (child != 0) return child;
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  body();
  std::_Exit(0);
}

void start_idle_threads(int count) {
  pthread_attr_t attributes;
  ::pthread_attr_init(&attributes);
  ::pthread_attr_setstacksize(&attributes, 256 << 10);
  const auto idle = [](void*) -> void* { forever(::pause); };
  for (pthread_t thread{}; count > 0; --count)
    require(::pthread_create(&thread, &attributes, idle, nullptr) == 0, "pthread_create");
}

/// The busy thread is in the middle of the list, and has done next to nothing before SIGUSR1.
void crowd() {
  start_idle_threads(5000);
  std::thread busy{[] {
    while (!prompted) std::this_thread::sleep_for(20ms);
    keep_sweeping();
  }};
  start_idle_threads(5000);
  say_ready();
  busy.join();
}

void births() {
  ready_then([] { std::thread{sweep, 800us}.join(); });
}

void children() {
  ready_then([] { ::waitpid(fork_to([] { sweep(3ms); }), nullptr, 0); });
}

void work_in_bursts() {
  forever([] {
    sweep_in_bursts(60ms);
    std::this_thread::sleep_for(240ms);
  });
}

void uneven_threads() {
  std::thread{work_in_bursts}.detach();
  steady();
}

void uneven_processes() {
  fork_to(work_in_bursts);
  steady();
}

/// Each of 100 threads takes a turn of 5 ms.
void pool() {
  static std::array<std::atomic<bool>, 100> turns{true};
  for (std::size_t i = 0; i < turns.size(); ++i) {
    std::thread{[i] {
      forever([i] {
        turns[i].wait(false);
        turns[i] = false;
        sweep(5ms);
        std::atomic<bool>& next = turns[(i + 1) % turns.size()];
        next = true;
        next.notify_one();
      });
    }}.detach();
  }
  ready_then(::pause);
}

void execs() {
  say_ready();
  sweep(100ms);
  ::execv(command_line[0], command_line);
}

void leaderless() {
  std::thread{steady}.detach();
  ::pthread_exit(nullptr);
}

void many_mappings() {
  const Numbers pages = map_numbers(60'000 * page_bytes);
  for (std::size_t at = 0; at < pages.size(); at += 2 * page_numbers)
    require(::mprotect(&pages[at], page_bytes, PROT_READ) == 0, "mprotect");
  // The map is never the same for long.
  ready_then([] {
    map_numbers(page_bytes, -1, PROT_NONE);
    sweep(10ms);
  });
}

/// Writes its loop anew before each pass. The stride is 8 bytes at first, and 64 after SIGUSR1.
void rewriting() {
  void* const page = map_numbers(page_bytes, -1, PROT_READ | PROT_WRITE | PROT_EXEC).data();
  ready_then([page] {
    const std::uint8_t stride = prompted ? 64 : 8;
    const std::array<std::uint8_t, 13> code{0x48, 0x03, 0x07,          // add rax, [rdi]
                                            0x48, 0x83, 0xc7, stride,  // add rdi, stride
                                            0x48, 0x39, 0xf7,          // cmp rdi, rsi
                                            0x72, 0xf4,                // jb  to the start
                                            0xc3};                     // ret
    std::memcpy(page, code.data(), code.size());
    for (int pass = 0; pass < 100; ++pass)
      reinterpret_cast<void (*)(void*, void*)>(page)(swept.data(), swept.data() + swept.size());
  });
}

/// Takes its CPU at real-time priority from SIGUSR1 on, and is killed after 5 s of that.
void real_time() {
  const rlimit microseconds{5'000'000, 5'000'000};
  const sched_param priority{.sched_priority = 10};
  require(::setrlimit(RLIMIT_RTTIME, &microseconds) == 0, "setrlimit");
  require(::sched_setscheduler(0, SCHED_FIFO, &priority) == 0, "sched_setscheduler");
  say_ready();
  while (!prompted) std::this_thread::sleep_for(20ms);
  keep_sweeping();
}

/// A child reads 16 MiB that it shares with its parent. It prints its pid after the usual line.
void forked_reader() {
  swept = map_numbers(16 << 20);
  std::fill(swept.begin(), swept.end(), 0);
  const pid_t child = fork_to([] { forever([] { hop(swept); }); });
  std::printf("ready %p %d\n", static_cast<void*>(swept.data()), child);
  forever(::pause);
}

/// Walks into pages that it has dropped, and says so if somebody else has brought one in first.
void fresh_pages() {
  const Numbers pages = map_numbers(256 * page_bytes);
  const auto faults = [] {
    rusage usage{};
    ::getrusage(RUSAGE_THREAD, &usage);
    return static_cast<std::size_t>(usage.ru_minflt);
  };
  ready_then(
      [&] {
        ::madvise(pages.data(), pages.size_bytes(), MADV_DONTNEED);
        const std::size_t before = faults();
        hop(pages);
        if (faults() - before < pages.size() / page_numbers) std::puts("a page was there already");
      },
      pages.data());
}

/// Walks 16 pages of plain memory, and then 16 of a device that lie just above them.
void device() {
  const Numbers pages = map_numbers(32 * page_bytes);
  require(::mmap(&pages[16 * page_numbers], 16 * page_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_FIXED,
                 ::open("/dev/zero", O_RDONLY), 0) != MAP_FAILED,
          "mmap");
  std::fill(pages.begin(), pages.end(), 0);
  ready_then([&] { hop(pages); }, pages.data());
}

/// Says so if `epoll_wait` fails, or if it is stopped and continued at any other point.
void polling() {
  std::signal(SIGCONT, [](int) { sink = ::write(STDOUT_FILENO, "continued\n", 10); });
  const int set = ::epoll_create1(0);
  ready_then([set] {
    sweep(1ms);
    if (epoll_event event{}; ::epoll_wait(set, &event, 1, 1) < 0 && errno == EINTR) std::puts("interrupted");
  });
}

/// Keeps its words in its memory and its registers.
void secretive() {
  const std::string_view secret = command_line[2];
  const auto bytes = std::as_writable_bytes(swept);
  for (std::size_t i = 0; i < bytes.size(); ++i) bytes[i] = static_cast<std::byte>(secret[i % secret.size()]);
  steady();
}

/// Prints the state of a computation that any stray store or changed register would derail.
void digest() {
  swept = map_numbers(4 << 20);
  Number state = 1;
  double real = 1;
  ready_then([&] {
    for (int step = 0; step < 200'000; ++step) {
      state = state * 6364136223846793005U + 1442695040888963407U;
      Number& cell = swept[(state >> 40) % swept.size()];
      state ^= cell;
      cell += state;
      real = real * 0.999 + static_cast<double>(state >> 44);
    }
    std::printf("%016lx %a\n", state, real);
  });
}

struct Subject {
  std::string_view kind;
  void (*run)();
};

constexpr std::array all{
    Subject{"steady", steady},
    Subject{"crowd", crowd},
    Subject{"births", births},
    Subject{"children", children},
    Subject{"uneven-threads", uneven_threads},
    Subject{"uneven-processes", uneven_processes},
    Subject{"pool", pool},
    Subject{"execs", execs},
    Subject{"leaderless", leaderless},
    Subject{"many-mappings", many_mappings},
    Subject{"rewriting", rewriting},
    Subject{"real-time", real_time},
    Subject{"forked-reader", forked_reader},
    Subject{"fresh-pages", fresh_pages},
    Subject{"device", device},
    Subject{"polling", polling},
    Subject{"secretive", secretive},
    Subject{"digest", digest},
};

}  // namespace subjects

int main(int count, char** arguments) {
  using namespace subjects;
  const auto* subject = std::find_if(all.begin(), all.end(),
                                     [&](const Subject& s) { return count > 1 && s.kind == arguments[1]; });
  if (subject == all.end()) {
    std::fputs("usage: subjects KIND [WORDS...]\n", stderr);
    return 2;
  }
  command_line = arguments;
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  std::signal(SIGUSR1, [](int) { prompted = true; });
  ::prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
  swept = map_numbers(256 << 10);
  std::fill(swept.begin(), swept.end(), 1);
  subject->run();
}
