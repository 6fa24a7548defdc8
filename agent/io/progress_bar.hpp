#pragma once

#include <chrono>
#include <string>
#include <string_view>

namespace cachelens {

/// A bar on standard error if that is a terminal, and nothing otherwise. Its owner's end erases it.
class ProgressBar {
 public:
  explicit ProgressBar(std::string title);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar();

  /// `done` runs from 0 to 1. Draws at most ten times a second, however often it is called.
  void show(double done);
  /// For a job of unknown length: what has been done so far, in place of the bar.
  void show_text(std::string_view text);

 private:
  std::string title_;
  bool terminal_;
  std::chrono::steady_clock::time_point drawn_;
};

}  // namespace cachelens
