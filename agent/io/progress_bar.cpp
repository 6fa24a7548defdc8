#include "io/progress_bar.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <utility>

namespace cachelens {

ProgressBar::ProgressBar(std::string title)
    : title_{std::move(title)}, terminal_{::isatty(STDERR_FILENO) == 1} {}

ProgressBar::~ProgressBar() {
  if (drawn_.time_since_epoch().count() != 0) std::fputs("\033[K", stderr);
}

void ProgressBar::show(double done) {
  constexpr std::size_t width = 24;
  if (!terminal_) return;
  done = std::clamp(done, 0.0, 1.0);
  const std::string filled(static_cast<std::size_t>(done * width), '#');
  show_text(fmt::format("[{:<{}}] {:3.0f}%", filled, width, done * 100));
}

void ProgressBar::show_text(std::string_view text) {
  const auto now = std::chrono::steady_clock::now();
  if (!terminal_ || now - drawn_ < std::chrono::milliseconds{100}) return;
  drawn_ = now;
  // The cursor goes back to the start, so that a line of the log overwrites the bar.
  std::fputs(fmt::format("\033[K{} {}\r", title_, text).c_str(), stderr);
}

}  // namespace cachelens
