#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace cachelens::test {

/// A new directory, removed with all that it holds when its owner goes.
class TempDirectory {
 public:
  TempDirectory();
  TempDirectory(const TempDirectory&) = delete;
  TempDirectory& operator=(const TempDirectory&) = delete;
  ~TempDirectory();

  [[nodiscard]] std::string path() const { return path_; }
  [[nodiscard]] std::string operator/(std::string_view name) const { return path_ / name; }
  /// Writes a file, making the folders above it, and gives its path.
  std::string write(std::string_view name, std::string_view text) const;

 private:
  std::filesystem::path path_;
};

/// The whole of a file; throws if it can't be opened.
[[nodiscard]] std::string file_text(const std::string& path);

}  // namespace cachelens::test
