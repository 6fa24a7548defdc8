#include "replay/x86/clock_pages.hpp"

#include <fcntl.h>
#include <sys/auxv.h>

#include <array>

namespace cachelens::x86 {

ClockPages::ClockPages() {
  if (std::array<int, 2> ends{}; ::pipe2(ends.data(), O_CLOEXEC | O_NONBLOCK) == 0) {
    read_end_ = Descriptor{ends[0]};
    write_end_ = Descriptor{ends[1]};
  }
}

// The copy goes through a pipe because a page for a clock that the machine lacks raises SIGBUS when touched.
bool ClockPages::read(std::uint64_t distance, std::span<std::byte, page_bytes> page) const {
  const auto* const own = reinterpret_cast<const void*>(::getauxval(AT_SYSINFO_EHDR) - distance);
  return ::write(write_end_.get(), own, page_bytes) > 0 &&
         ::read(read_end_.get(), page.data(), page_bytes) == ssize_t{page_bytes};
}

std::optional<std::uint64_t> ClockPages::timestamp() {
#ifdef __x86_64__
  return __builtin_ia32_rdtsc();
#else
  return std::nullopt;
#endif
}

}  // namespace cachelens::x86
