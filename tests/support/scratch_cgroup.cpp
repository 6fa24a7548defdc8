#include "support/scratch_cgroup.hpp"

#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <stdexcept>

#include "support/temp_directory.hpp"
#include "support/wait.hpp"

namespace cachelens::test {

ScratchCgroup::ScratchCgroup(const std::string& name) {
  namespace fs = std::filesystem;
  const std::string mount =
      fs::exists("/sys/fs/cgroup/unified") ? "/sys/fs/cgroup/unified" : "/sys/fs/cgroup";
  const std::string cgroups = "\n" + file_text("/proc/self/cgroup");
  const std::size_t line = cgroups.find("\n0::");
  if (line == cgroups.npos || !fs::exists(mount + "/cgroup.procs")) return;
  const std::string own = cgroups.substr(line + 4, cgroups.find('\n', line + 1) - line - 4);
  top_ = mount + (own == "/" ? "" : own) + "/cachelens-test-XXXXXX";
  if (::mkdtemp(top_.data()) == nullptr) return;
  fs::permissions(top_, static_cast<fs::perms>(0755));
  directory_ = top_ + '/' + name;
  path_ = directory_.substr(mount.size());
  fs::create_directories(directory_);
}

ScratchCgroup::~ScratchCgroup() {
  for (; !directory_.empty() && directory_.size() >= top_.size(); directory_.resize(directory_.rfind('/'))) {
    std::ignore = wait_until([&] { return ::rmdir(directory_.c_str()) == 0; }, std::chrono::seconds{5});
  }
}

void ScratchCgroup::write(const std::string& file, const std::string& text) const {
  if (!(std::ofstream{directory_ + '/' + file} << text << std::flush)) {
    throw std::runtime_error{"cannot write " + directory_ + '/' + file};
  }
}

}  // namespace cachelens::test
