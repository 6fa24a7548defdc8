#include "symbols/dwarf/form.hpp"

#include <dwarf.h>

namespace cachelens::dwarf {
namespace {

std::uint64_t skipped(Cursor& cursor, std::uint64_t bytes) {
  cursor.skip(bytes);
  return 0;
}

std::uint64_t read_number(Cursor& cursor, std::uint64_t form, const Encoding& encoding) {
  switch (form) {
    case DW_FORM_flag_present:
    case DW_FORM_implicit_const: return 0;
    case DW_FORM_data1:
    case DW_FORM_ref1:
    case DW_FORM_flag:
    case DW_FORM_strx1:
    case DW_FORM_addrx1: return cursor.byte();
    case DW_FORM_data2:
    case DW_FORM_ref2:
    case DW_FORM_strx2:
    case DW_FORM_addrx2: return cursor.fixed(2);
    case DW_FORM_strx3:
    case DW_FORM_addrx3: return cursor.fixed(3);
    case DW_FORM_data4:
    case DW_FORM_ref4:
    case DW_FORM_ref_sup4:
    case DW_FORM_strx4:
    case DW_FORM_addrx4: return cursor.fixed(4);
    case DW_FORM_addr:
    case DW_FORM_data8:
    case DW_FORM_ref8:
    case DW_FORM_ref_sup8:
    case DW_FORM_ref_sig8: return cursor.fixed(8);
    case DW_FORM_ref_addr: return cursor.fixed(encoding.version == 2 ? 8 : encoding.offset_bytes);
    case DW_FORM_sec_offset:
    case DW_FORM_strp:
    case DW_FORM_strp_sup:
    case DW_FORM_line_strp:
    case DW_FORM_GNU_ref_alt:
    case DW_FORM_GNU_strp_alt: return cursor.fixed(encoding.offset_bytes);
    case DW_FORM_udata:
    case DW_FORM_ref_udata:
    case DW_FORM_strx:
    case DW_FORM_addrx:
    case DW_FORM_loclistx:
    case DW_FORM_rnglistx:
    case DW_FORM_GNU_addr_index:
    case DW_FORM_GNU_str_index: return cursor.uleb();
    case DW_FORM_sdata: return cursor.sleb();
    case DW_FORM_data16: return skipped(cursor, 16);
    case DW_FORM_block1: return skipped(cursor, cursor.byte());
    case DW_FORM_block2: return skipped(cursor, cursor.fixed(2));
    case DW_FORM_block4: return skipped(cursor, cursor.fixed(4));
    case DW_FORM_block:
    case DW_FORM_exprloc: return skipped(cursor, cursor.uleb());
    case DW_FORM_string: {
      const auto position = cursor.position();
      while (cursor.byte() != 0) continue;
      return position;
    }
    default: cursor.fail(); return 0;
  }
}

}  // namespace

Encoding read_encoding(Cursor& cursor) {
  constexpr std::uint64_t long_format_mark = 0xffffffff;
  Encoding encoding;
  auto length = cursor.fixed(4);
  if (length == long_format_mark) {
    encoding.offset_bytes = 8;
    length = cursor.fixed(8);
  }
  encoding.end = cursor.position() + length;
  encoding.version = static_cast<unsigned>(cursor.fixed(2));
  if (encoding.version < 2 || encoding.version > 5 || encoding.end < cursor.position()) cursor.fail();
  return encoding;
}

Value read_value(Cursor& cursor, std::uint64_t form, const Encoding& encoding) {
  if (form == DW_FORM_indirect) form = cursor.uleb();
  return {read_number(cursor, form, encoding), static_cast<std::uint16_t>(form)};
}

}  // namespace cachelens::dwarf
