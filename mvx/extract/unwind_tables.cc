#include "mvx/extract/unwind_tables.h"

#include <dwarf.h>
#include <elf.h>
#include <elfutils/libdw.h>

#include <string_view>

#include "mvx/base/error.h"

namespace mvx::extract {
namespace {

[[noreturn]] void damaged() { throw Error("it is damaged: its unwinding tables cannot be read"); }

// libdw finds the entries, but leaves their encoded values to the caller.
class Reader {
 public:
  Reader(const Image& image, Address address) : image_(image), address_(address) {}

  Address address() const { return address_; }

  std::uint8_t byte() {
    const std::span bytes = image_.bytes_at(address_++);
    if (bytes.empty()) damaged();
    return bytes.front();
  }

  // `encoding` is a DW_EH_PE_ value. A value of 0 stands for none, whatever it is relative to.
  Address value(std::uint8_t encoding) {
    constexpr std::uint8_t kFormat = 0x07;
    constexpr std::uint8_t kBase = 0x70;
    const Address place = address_;
    const std::uint8_t format = encoding & kFormat;
    if (format > DW_EH_PE_udata8) damaged();
    const int size = format == DW_EH_PE_absptr ? 64 : 4 << format;
    Address number = 0;
    int bits = 0;
    for (bool has_more = true; has_more;) {
      const std::uint8_t next = byte();
      const bool is_variable = format == DW_EH_PE_uleb128;
      if (bits < 64) number |= Address{is_variable ? next & 0x7fU : next} << bits;
      bits += is_variable ? 7 : 8;
      has_more = is_variable ? next >= 0x80 : bits < size;
    }
    if ((encoding & DW_EH_PE_signed) != 0 && bits < 64 && (number >> (bits - 1) & 1) != 0)
      number |= ~Address{0} << bits;
    return number != 0 && (encoding & kBase) == DW_EH_PE_pcrel ? number + place : number;
  }

 private:
  const Image& image_;
  Address address_;
};

// What the entries that refer to one CIE have in common.
struct Encodings {
  std::uint8_t address = DW_EH_PE_absptr;
  std::uint8_t handlers = DW_EH_PE_omit;
};

Encodings read_encodings(std::string_view augmentation, Reader data) {
  Encodings encodings;
  for (const char letter : augmentation.starts_with('z') ? augmentation : "") {
    if (letter == 'R') encodings.address = data.byte();
    if (letter == 'L') encodings.handlers = data.byte();
    if (letter == 'P') data.value(data.byte());
  }
  return encodings;
}

// The table of call sites that GCC and Clang write for their personality routines.
void read_landing_pads(Image& image, Range function, Reader table) {
  const std::uint8_t base_encoding = table.byte();
  const Address base = base_encoding != DW_EH_PE_omit ? table.value(base_encoding) : function.start;
  if (table.byte() != DW_EH_PE_omit) table.value(DW_EH_PE_uleb128);
  const std::uint8_t encoding = table.byte();
  const Address size = table.value(DW_EH_PE_uleb128);
  for (const Address first = table.address(); table.address() - first < size;) {
    const Address start = function.start + table.value(encoding);
    const Address length = table.value(encoding);
    const Address pad = table.value(encoding);
    table.value(DW_EH_PE_uleb128);
    // Each takes at least four bytes of the file, unless many functions claim one table.
    if (image.landing_pads.size() > image.contents.size()) damaged();
    if (pad != 0) image.landing_pads.push_back({{start, start + length}, base + pad});
  }
}

}  // namespace

void read_unwind_tables(Image& image, Range section) {
  const std::uint8_t* bytes = image.bytes_at(section.start).data();
  Elf_Data data{const_cast<std::uint8_t*>(bytes), ELF_T_BYTE, EV_CURRENT,
                section.end - section.start,      0,          1};
  const auto reader_at = [&](const std::uint8_t* place) {
    return Reader(image, section.start + (place != nullptr ? place - bytes : 0));
  };
  const auto* identity = reinterpret_cast<const unsigned char*>(image.contents.data());
  std::map<Dwarf_Off, Encodings> by_cie;
  Dwarf_CFI_Entry entry;
  for (Dwarf_Off offset = 0, next = 0;; offset = next) {
    const int result = dwarf_next_cfi(identity, &data, true, offset, &next, &entry);
    if (result > 0) return;
    if (result < 0 || next <= offset) damaged();
    if (dwarf_cfi_cie_p(&entry)) {
      by_cie[offset] =
          read_encodings(entry.cie.augmentation, reader_at(entry.cie.augmentation_data));
      continue;
    }
    const auto encodings = by_cie.find(entry.fde.CIE_pointer);
    if (encodings == by_cie.end()) damaged();
    Reader fields = reader_at(entry.fde.start);
    const Address start = fields.value(encodings->second.address);
    const Range function{start, start + fields.value(encodings->second.address & 0x0f)};
    if (function.start < function.end) image.functions.push_back(function);
    if (encodings->second.handlers == DW_EH_PE_omit) continue;
    fields.value(DW_EH_PE_uleb128);
    if (const Address table = fields.value(encodings->second.handlers); table != 0)
      read_landing_pads(image, function, {image, table});
  }
}

}  // namespace mvx::extract
