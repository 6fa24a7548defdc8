#include "symbols/dwarf/section.hpp"

#include <zlib.h>

#include <algorithm>
#include <array>
#include <climits>
#include <deque>

#include "symbols/clocks.hpp"

namespace cachelens::dwarf {
namespace {

constexpr std::uint64_t window_bytes = 8 << 10;

/// A zlib stream, which can't be moved.
struct Stream {
  static constexpr std::size_t bytes = 40 << 10;

  Stream() { ::inflateInit(&state); }
  Stream(const Stream& other) { ::inflateCopy(&state, const_cast<z_stream*>(&other.state)); }
  Stream& operator=(const Stream&) = delete;
  ~Stream() { ::inflateEnd(&state); }

  z_stream state{};
};

}  // namespace

bool Allowance::begin_lookup() {
  if (left_.count() <= 0) return false;
  left_ = std::min(left_ + std::chrono::milliseconds{10}, full);
  last_reading_ = time_on(CLOCK_THREAD_CPUTIME_ID);
  return true;
}

bool Allowance::remains() {
  const auto now = time_on(CLOCK_THREAD_CPUTIME_ID);
  left_ -= now - std::exchange(last_reading_, now);
  return left_.count() > 0;
}

/// Inflates any window of a stream, by keeping copies of zlib's state at even steps on the way.
class Section::Inflater {
 public:
  Inflater(const Section& section, std::uint64_t compressed_bytes)
      : section_{section},
        compressed_bytes_{compressed_bytes},
        step_{std::max<std::uint64_t>(section.size_ / max_marks / window_bytes + 1, 8) * window_bytes} {}

  /// `start` is a multiple of the window's size.
  bool fill(std::uint64_t start, std::span<std::uint8_t> window) {
    const auto& mark = marks_[std::min<std::size_t>(start / step_, marks_.size() - 1)];
    if (!stream_ || inflated() > start || inflated() < mark.state.total_out) {
      stream_.emplace(mark);
      stream_->state.avail_in = 0;
    }
    std::array<std::uint8_t, window_bytes> passed;
    bool good = true;
    while (good && inflated() < start) good = section_.allowance_.remains() && inflate(passed);
    if (good && inflate(window)) return true;
    stream_.reset();
    return false;
  }

  [[nodiscard]] std::size_t bytes() const { return sizeof *this + (marks_.size() + 1) * Stream::bytes; }

 private:
  static constexpr std::uint64_t max_marks = 24;

  [[nodiscard]] std::uint64_t inflated() const { return stream_->state.total_out; }

  bool inflate(std::span<std::uint8_t> output) {
    if (inflated() == marks_.size() * step_) marks_.push_back(*stream_);
    auto& state = stream_->state;
    state.next_out = output.data();
    state.avail_out = static_cast<uInt>(output.size());
    while (state.avail_out > 0) {
      if (state.avail_in == 0 && !refill(state)) return false;
      if (::inflate(&state, Z_NO_FLUSH) != Z_OK) break;
    }
    return state.avail_out == 0;
  }

  bool refill(z_stream& state) {
    const auto input = std::span{input_}.first(std::min(input_.size(), compressed_bytes_ - state.total_in));
    state.next_in = input.data();
    state.avail_in = static_cast<uInt>(input.size());
    return section_.allowance_.remains() &&
           section_.file_.read_all(section_.file_offset_ + state.total_in, input);
  }

  const Section& section_;
  std::uint64_t compressed_bytes_;
  std::uint64_t step_;
  std::deque<Stream> marks_{1};
  std::optional<Stream> stream_;
  std::array<std::uint8_t, window_bytes> input_{};
};

Section::Section(const ElfFile& elf, std::string_view name, Allowance& allowance)
    : file_{elf.file()}, allowance_{allowance} {
  const auto* header = elf.section_named(name);
  if (!header) return;
  file_offset_ = header->sh_offset;
  if ((header->sh_flags & SHF_COMPRESSED) == 0) {
    size_ = header->sh_size;
    return;
  }
  const auto compression = file_.read_value<Elf64_Chdr>(file_offset_);
  if (!compression || compression->ch_type != ELFCOMPRESS_ZLIB || header->sh_size < sizeof(Elf64_Chdr))
    return;
  file_offset_ += sizeof(Elf64_Chdr);
  size_ = compression->ch_size;
  inflater_ = std::make_unique<Inflater>(*this, header->sh_size - sizeof(Elf64_Chdr));
}

Section::~Section() = default;

bool Section::move_window(std::uint64_t position) {
  if (position >= size_ || !allowance_.remains()) return false;
  window_start_ = position - position % window_bytes;
  window_.resize(std::min(window_bytes, size_ - window_start_));
  const bool filled = inflater_ ? inflater_->fill(window_start_, window_)
                                : file_.read_all(file_offset_ + window_start_, std::span{window_});
  if (!filled) window_.clear();
  return filled;
}

std::size_t Section::bytes() const { return window_.capacity() + (inflater_ ? inflater_->bytes() : 0); }

std::string Cursor::text() {
  std::string text;
  while (const auto letter = byte()) {
    if (text.size() < PATH_MAX) text += static_cast<char>(letter);
  }
  return text;
}

Sections::Sections(const ElfFile& elf, Allowance& allowance)
    : info{elf, ".debug_info", allowance},
      abbreviations{elf, ".debug_abbrev", allowance},
      lines{elf, ".debug_line", allowance},
      strings{elf, ".debug_str", allowance},
      line_strings{elf, ".debug_line_str", allowance},
      string_offsets{elf, ".debug_str_offsets", allowance},
      addresses{elf, ".debug_addr", allowance},
      ranges{elf, ".debug_ranges", allowance},
      range_lists{elf, ".debug_rnglists", allowance} {}

std::size_t Sections::bytes() const {
  std::size_t sum = 0;
  for (const auto* section : {&info, &abbreviations, &lines, &strings, &line_strings, &string_offsets,
                              &addresses, &ranges, &range_lists}) {
    sum += section->bytes();
  }
  return sum;
}

}  // namespace cachelens::dwarf
