#include "symbols/dwarf/source_lines.hpp"

#include <algorithm>
#include <array>

namespace cachelens::dwarf {
namespace {

constexpr std::size_t max_open_unit_bytes = 1 << 20;
/// A unit's ranges are joined across padding of up to this size.
constexpr std::uint64_t max_padding_bytes = 64;

bool is_system_file(std::string_view path) {
  constexpr std::array marks{"/usr/include/", "/include/c++/", "/lib/gcc/",    "/lib/gcc-cross/",
                             "/lib/clang/",   "/rustc/",       "/lib/rustlib/"};
  return std::ranges::any_of(marks,
                             [&](const char* mark) { return path.find(mark) != std::string_view::npos; });
}

std::optional<SourceLine> source_line(const LineProgram& lines, Place place) {
  auto path = lines.path_of(place.file);
  if (path.empty() || place.line == 0) return std::nullopt;
  return SourceLine{std::move(path), static_cast<std::uint32_t>(place.line)};
}

}  // namespace

bool SourceLines::index_next_unit() {
  const auto unit = index_.size() < max_rows ? Unit::read(sections_, next_unit_) : std::nullopt;
  if (!unit) return false;
  auto ranges = unit->code_of(unit->root());
  std::ranges::sort(ranges, {}, &Range::start);
  for (const auto range : ranges) {
    auto* last = index_.empty() || index_.back().unit_offset != next_unit_ ? nullptr : &index_.back().code;
    if (last && range.start <= last->end + max_padding_bytes) {
      last->end = std::max(last->end, range.end);
    } else if (index_.size() < max_rows) {
      index_.push_back({range, next_unit_});
    }
  }
  next_unit_ = unit->encoding().end;
  return true;
}

std::optional<SourceLine> SourceLines::find(std::uint64_t address) {
  std::size_t row = 0;
  do {
    for (; row < index_.size(); ++row) {
      if (!index_[row].code.contains(address)) continue;
      if (auto line = find_in(index_[row].unit_offset, address)) return line;
    }
  } while (index_next_unit());
  return std::nullopt;
}

std::optional<SourceLine> SourceLines::find_in(std::uint64_t unit_offset, std::uint64_t address) {
  auto known = units_.find(unit_offset);
  if (known == units_.end()) {
    const auto unit = Unit::read(sections_, unit_offset);
    if (!unit) return std::nullopt;
    if (unit_bytes_ > max_open_unit_bytes) {
      units_.clear();
      unit_bytes_ = 0;
    }
    known = units_.try_emplace(unit_offset, *unit).first;
    unit_bytes_ += sizeof(OpenUnit) + known->second.lines.bytes();
  }
  auto& open = known->second;
  const auto place = open.lines.find(address);
  if (!place) return std::nullopt;
  auto line = source_line(open.lines, *place);
  if (line && !is_system_file(line->file)) return line;

  if (!open.calls) unit_bytes_ += open.calls.emplace(open.unit).bytes();
  for (const Place call : open.calls->leading_to(address)) {
    auto caller = source_line(open.lines, call);
    if (caller && !is_system_file(caller->file)) return caller;
  }
  return line;
}

std::size_t SourceLines::bytes() const {
  return sections_.bytes() + index_.capacity() * sizeof(UnitCode) + unit_bytes_;
}

}  // namespace cachelens::dwarf
