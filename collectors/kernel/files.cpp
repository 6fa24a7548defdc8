#include "kernel/files.hpp"

#include <array>
#include <cerrno>

#include "kernel/system_calls.hpp"

namespace cachelens {

Result<Descriptor> open_file(const std::string& path, int flags, int directory) {
  Descriptor file{system_calls().openat(directory, path.c_str(), flags | O_CLOEXEC | O_NOCTTY)};
  if (const int code = errno; !file) return fail_errno("cannot open " + path, code);
  return file;
}

Result<std::string> read_file(const std::string& path, int directory, std::size_t max_bytes) {
  const auto file = open_file(path, O_RDONLY, directory);
  if (!file) return fail(file.error());
  std::string text;
  std::array<char, 16 << 10> buffer;
  while (true) {
    const ssize_t bytes = system_calls().read(file->get(), buffer.data(), buffer.size());
    if (const int code = errno; bytes < 0) return fail_errno("cannot read " + path, code);
    if (bytes == 0) return text;
    text.append(buffer.data(), bytes);
    if (text.size() > max_bytes) {
      return fail(
          Error{path + " is longer than the limit of " + std::to_string(max_bytes) + " bytes", EFBIG});
    }
  }
}

}  // namespace cachelens
