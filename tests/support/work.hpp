#pragma once

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <cstddef>
#include <ctime>
#include <functional>

// Things for a forked child to do.
namespace cachelens::test {

/// Uses this much of the calling thread's CPU time, nearly all of it in user mode.
inline void burn(std::chrono::microseconds time) {
  const auto used = [] {
    timespec now{};
    ::clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return std::chrono::seconds{now.tv_sec} + std::chrono::nanoseconds{now.tv_nsec};
  };
  for (const auto until = used() + time; used() < until;) {
    for (volatile int turn = 0; turn < 100'000;) turn = turn + 1;
  }
}

/// Takes one page fault for each page.
inline void touch_pages(std::size_t pages) {
  const std::size_t page = ::getpagesize();
  void* const memory = ::mmap(nullptr, pages * page, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  ::madvise(memory, pages * page, MADV_NOHUGEPAGE);
  for (std::size_t i = 0; i < pages; ++i) static_cast<volatile char*>(memory)[i * page] = 1;
  ::munmap(memory, pages * page);
}

inline pid_t fork_to(const std::function<void()>& body) {
  const pid_t child = ::fork();
  if (child != 0) return child;
  body();
  ::_exit(0);
}

inline void fork_and_wait(const std::function<void()>& body) { ::waitpid(fork_to(body), nullptr, 0); }

}  // namespace cachelens::test
