// sleepers PROCESSES THREADS EVERY: so many processes of so many threads, of which one in EVERY wakes ten
// times a second. Each process prints its pid when its threads are up, and ends with standard input.
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <thread>

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  const int processes = std::atoi(argv[1]);
  const int threads = std::atoi(argv[2]);
  const int every = std::atoi(argv[3]);
  int process = processes - 1;
  while (process > 0 && ::fork() != 0) --process;
  for (int thread = 1; thread < threads; ++thread) {
    std::thread{[wakes = (process * threads + thread - 1) % every == 0] {
      while (wakes) std::this_thread::sleep_for(std::chrono::milliseconds{100});
      ::pause();
    }}.detach();
  }
  ::dprintf(STDOUT_FILENO, "%d\n", ::getpid());
  std::getchar();
  ::_exit(0);
}
