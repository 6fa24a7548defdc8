#include "os/signals.hpp"

#include <algorithm>
#include <cerrno>

namespace cachelens {

Signals::Signals(std::initializer_list<int> numbers) {
  ::sigemptyset(&kept_);
  for (const int number : numbers) ::sigaddset(&kept_, number);
  ::pthread_sigmask(SIG_BLOCK, &kept_, &earlier_);
}

int Signals::wait_until(std::chrono::steady_clock::time_point deadline) const {
  using namespace std::chrono;
  while (true) {
    const auto now = steady_clock::now();
    const nanoseconds left = std::max(deadline, now) - now;
    const timespec timeout{floor<seconds>(left).count(), (left % seconds{1}).count()};
    const int number = ::sigtimedwait(&kept_, nullptr, &timeout);
    if (number > 0 || errno != EINTR) return std::max(number, 0);
  }
}

void Signals::release() const {
  while (wait_until({}) != 0) {
  }
  ::pthread_sigmask(SIG_SETMASK, &earlier_, nullptr);
}

}  // namespace cachelens
