#include "support/temp_directory.hpp"

#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <stdexcept>
#include <system_error>

namespace cachelens::test {

TempDirectory::TempDirectory() {
  std::string name = std::filesystem::temp_directory_path() / "cachelens-test-XXXXXX";
  if (::mkdtemp(name.data()) == nullptr) throw std::system_error{errno, std::generic_category(), "mkdtemp"};
  path_ = name;
}

TempDirectory::~TempDirectory() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string TempDirectory::write(std::string_view name, std::string_view text) const {
  const auto file = path_ / name;
  std::filesystem::create_directories(file.parent_path());
  if (!(std::ofstream{file, std::ios::binary} << text << std::flush)) {
    throw std::runtime_error{"cannot write " + file.string()};
  }
  return file;
}

std::string file_text(const std::string& path) {
  const std::ifstream file{path, std::ios::binary};
  if (!file) throw std::runtime_error{"cannot open " + path};
  std::ostringstream text;
  text << file.rdbuf();
  return text.str();
}

}  // namespace cachelens::test
