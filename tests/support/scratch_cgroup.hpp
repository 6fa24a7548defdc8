#pragma once

#include <sys/types.h>

#include <string>

namespace cachelens::test {

/// A new v2 cgroup below the test's own. Let the processes that are put in it end before it goes.
class ScratchCgroup {
 public:
  /// `name` may have several parts, such as `web.slice/shop.service`.
  explicit ScratchCgroup(const std::string& name);
  ScratchCgroup(const ScratchCgroup&) = delete;
  ScratchCgroup& operator=(const ScratchCgroup&) = delete;
  ~ScratchCgroup();

  /// False where no cgroup can be made.
  explicit operator bool() const { return !directory_.empty(); }
  /// As /proc/PID/cgroup shows it.
  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] const std::string& directory() const { return directory_; }

  void admit(pid_t pid) const { write("cgroup.procs", std::to_string(pid)); }
  void write(const std::string& file, const std::string& text) const;

 private:
  std::string top_;
  std::string path_;
  std::string directory_;
};

}  // namespace cachelens::test
