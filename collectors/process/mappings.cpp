#include "process/mappings.hpp"

#include <sys/sysmacros.h>

#include <algorithm>
#include <charconv>
#include <optional>

namespace cachelens {
namespace {

/// Takes a number off the front of `text`, and the one separator after it.
bool take_field(std::string_view& text, std::uint64_t& value, int base) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base);
  if (error != std::errc{}) return false;
  text.remove_prefix(std::min<std::size_t>(end - text.data() + 1, text.size()));
  return true;
}

std::optional<Mapping> parse_mapping(std::string_view line) {
  Mapping mapping;
  if (!take_field(line, mapping.start, 16) || !take_field(line, mapping.end, 16) || line.size() < 5) {
    return std::nullopt;
  }
  mapping.readable = line[0] == 'r';
  mapping.writable = line[1] == 'w';
  mapping.executable = line[2] == 'x';
  mapping.shared = line[3] == 's';
  line.remove_prefix(5);
  std::uint64_t major = 0;
  std::uint64_t minor = 0;
  if (!take_field(line, mapping.offset, 16) || !take_field(line, major, 16) || !take_field(line, minor, 16) ||
      !take_field(line, mapping.inode, 10) || mapping.end <= mapping.start) {
    return std::nullopt;
  }
  mapping.device = makedev(static_cast<unsigned>(major), static_cast<unsigned>(minor));
  mapping.path = line.substr(std::min(line.find_first_not_of(' '), line.size()));
  return mapping;
}

}  // namespace

Result<std::vector<Mapping>> parse_mappings(std::string_view text) {
  std::vector<Mapping> mappings;
  mappings.reserve(std::count(text.begin(), text.end(), '\n'));
  while (!text.empty()) {
    const std::size_t length = std::min(text.find('\n'), text.size());
    auto mapping = parse_mapping(text.substr(0, length));
    if (!mapping) return fail("a line of a process's memory map is not in the kernel's format");
    // The kernel fills each read afresh, so a map that changes meanwhile can repeat a range. The later wins.
    while (!mappings.empty() && mappings.back().end > mapping->start) mappings.pop_back();
    mappings.push_back(std::move(*mapping));
    text.remove_prefix(std::min(length + 1, text.size()));
  }
  return mappings;
}

}  // namespace cachelens
