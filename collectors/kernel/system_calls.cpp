#include "kernel/system_calls.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace cachelens {

SystemCalls& system_calls() {
  static SystemCalls calls{
      .openat = [](int directory, const char* path, int flags) { return ::openat(directory, path, flags); },
      .perf_event_open =
          [](perf_event_attr* attr, pid_t pid, int cpu, int group, unsigned long flags) {
            return static_cast<int>(::syscall(SYS_perf_event_open, attr, pid, cpu, group, flags));
          },
      .ioctl = [](int fd, unsigned long request,
                  unsigned long argument) { return ::ioctl(fd, request, argument); },
      .read = ::read,
      .pread = ::pread,
      .mmap = [](std::size_t bytes, int protection, int flags,
                 int fd) { return ::mmap(nullptr, bytes, protection, flags, fd, 0); }};
  return calls;
}

}  // namespace cachelens
