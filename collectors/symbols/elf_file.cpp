#include "symbols/elf_file.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

namespace cachelens {
namespace {

constexpr std::size_t max_section_names_bytes = 16 << 10;

bool has_bytes(const Elf64_Shdr& section) {
  return section.sh_type != SHT_NULL && section.sh_type != SHT_NOBITS && section.sh_size != 0;
}

}  // namespace

Result<ElfFile> ElfFile::open(Result<RegularFile> file) {
  if (!file) return fail(file.error());
  const auto header = file->read_value<Elf64_Ehdr>(0);
  if (!header || std::memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 ||
      header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_ident[EI_DATA] != ELFDATA2LSB) {
    return fail("not a 64-bit little-endian ELF file");
  }
  ElfFile elf{std::move(*file)};
  elf.read_segments(*header);
  elf.read_sections(*header);
  return elf;
}

void ElfFile::read_segments(const Elf64_Ehdr& header) {
  std::vector<Elf64_Phdr> segments(std::min<std::size_t>(header.e_phnum, max_segments));
  if (!file_.read_all(header.e_phoff, std::span{segments})) return;
  for (const auto& segment : segments) {
    if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0) code_segments_.push_back(segment);
  }
}

void ElfFile::read_sections(const Elf64_Ehdr& header) {
  if (header.e_shnum > max_sections || header.e_shstrndx >= header.e_shnum) return;
  std::vector<Elf64_Shdr> sections(header.e_shnum);
  if (!file_.read_all(header.e_shoff, std::span{sections})) return;
  for (auto& section : sections) {
    const bool fits =
        section.sh_offset <= file_.size() && section.sh_size <= file_.size() - section.sh_offset;
    if (!fits && section.sh_type != SHT_NOBITS) section = {};
  }
  const auto& names = sections[header.e_shstrndx];
  section_names_ = file_.read_text(names.sh_offset, std::min(names.sh_size, max_section_names_bytes));
  sections_ = std::move(sections);
}

const Elf64_Shdr* ElfFile::section_named(std::string_view name) const {
  const auto found = std::ranges::find_if(sections_, [&](const Elf64_Shdr& section) {
    return has_bytes(section) && section.sh_name < section_names_.size() &&
           name == section_names_.c_str() + section.sh_name;
  });
  return found == sections_.end() ? nullptr : &*found;
}

const Elf64_Shdr* ElfFile::section_of_type(std::uint32_t type) const {
  const auto found = std::ranges::find(sections_, type, &Elf64_Shdr::sh_type);
  return found == sections_.end() || !has_bytes(*found) ? nullptr : &*found;
}

std::optional<std::uint64_t> ElfFile::address_of(std::uint64_t offset) const {
  for (const auto& segment : code_segments_) {
    if (offset - segment.p_offset < segment.p_filesz) return offset - segment.p_offset + segment.p_vaddr;
  }
  return std::nullopt;
}

std::string ElfFile::build_id() const {
  const auto* section = section_named(".note.gnu.build-id");
  const auto note = section ? file_.read_value<Elf64_Nhdr>(section->sh_offset) : std::nullopt;
  if (!note || note->n_type != NT_GNU_BUILD_ID || note->n_descsz < 2 || note->n_descsz > 64) return {};
  std::vector<std::uint8_t> id(note->n_descsz);
  if (!file_.read_all(section->sh_offset + sizeof *note + sizeof ELF_NOTE_GNU, std::span{id})) return {};
  return fmt::format("{:02x}", fmt::join(id, ""));
}

}  // namespace cachelens
