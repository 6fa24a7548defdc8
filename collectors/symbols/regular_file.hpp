#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "cachelens/result.hpp"
#include "kernel/descriptor.hpp"

namespace cachelens {

/// A stored file that someone else controls. It is read and never mapped, so it may shrink at any time.
class RegularFile {
 public:
  /// Opens what an O_PATH descriptor names. FIFOs, devices and the kernel's own files, which act when they
  /// are opened or read, are refused unopened.
  [[nodiscard]] static Result<RegularFile> open(const Result<Descriptor>& path);

  [[nodiscard]] int descriptor() const { return descriptor_.get(); }
  /// As it was when opened.
  [[nodiscard]] const struct stat& status() const { return status_; }
  [[nodiscard]] std::uint64_t size() const { return status_.st_size; }
  [[nodiscard]] bool has_changed() const;

  /// Fills as much of `bytes` as the file has, and says how much.
  [[nodiscard]] std::size_t read(std::uint64_t offset, std::span<std::byte> bytes) const;
  [[nodiscard]] std::string read_text(std::uint64_t offset, std::size_t max_bytes) const;
  /// The text before the first `terminator`, cut at `max_bytes`.
  [[nodiscard]] std::string read_until(std::uint64_t offset, char terminator, std::size_t max_bytes) const;

  template <typename T>
  [[nodiscard]] bool read_all(std::uint64_t offset, std::span<T> values) const {
    return read(offset, std::as_writable_bytes(values)) == values.size_bytes();
  }

  template <typename T>
  [[nodiscard]] std::optional<T> read_value(std::uint64_t offset) const {
    T value;
    return read_all(offset, std::span{&value, 1}) ? std::optional{value} : std::nullopt;
  }

 private:
  Descriptor descriptor_;
  struct stat status_ {};
};

/// Whether both describe one file with the same contents.
[[nodiscard]] bool same_version(const struct stat& a, const struct stat& b);

}  // namespace cachelens
