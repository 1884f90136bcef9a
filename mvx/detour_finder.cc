#include "mvx/detour_finder.h"

#include <Zydis/Zydis.h>
#include <gelf.h>

#include <algorithm>
#include <memory>
#include <string_view>

namespace mvx {
namespace {

constexpr std::size_t kJumpSize = 5;

struct Wanted {
  std::string_view name;
  std::uint8_t buffer_argument;
  std::uint8_t size_argument;
};

// OpenSSL mixes an address into its generator. In version 3 the last two only call the first two.
constexpr Wanted kWanted[] = {
    {"RAND_bytes_ex", 1, 2},
    {"RAND_priv_bytes_ex", 1, 2},
    {"RAND_bytes", 0, 1},
    {"RAND_priv_bytes", 0, 1},
};

std::optional<protocol::Detour> plan_detour(Elf* elf, const GElf_Sym& symbol,
                                            const Wanted& wanted) {
  GElf_Shdr section{};
  if (gelf_getshdr(elf_getscn(elf, symbol.st_shndx), &section) == nullptr) return std::nullopt;
  const std::uint64_t offset = symbol.st_value - section.sh_addr + section.sh_offset;
  const Elf_Data* code =
      elf_getdata_rawchunk(elf, static_cast<std::int64_t>(offset), symbol.st_size, ELF_T_BYTE);
  if (code == nullptr) return std::nullopt;
  const auto* bytes = static_cast<const std::uint8_t*>(code->d_buf);

  protocol::Detour detour{offset, wanted.buffer_argument, wanted.size_argument};
  const std::optional<std::size_t> size = movable_prefix({bytes, code->d_size});
  if (!size || *size > detour.replaced.size()) return std::nullopt;
  detour.replaced_size = *size;
  std::copy_n(bytes, *size, detour.replaced.begin());
  return detour;
}

}  // namespace

std::optional<std::size_t> movable_prefix(std::span<const std::uint8_t> function) {
  ZydisDecoder decoder;
  ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  std::size_t prefix = 0;
  for (std::size_t at = 0; at < function.size();) {
    ZydisDecodedInstruction instruction;
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, nullptr, &function[at],
                                                    function.size() - at, &instruction))) {
      return std::nullopt;
    }
    at += instruction.length;
    if (prefix < kJumpSize) {
      const bool transfers = instruction.meta.branch_type != ZYDIS_BRANCH_TYPE_NONE;
      if (transfers || (instruction.attributes & ZYDIS_ATTRIB_IS_RELATIVE) != 0)
        return std::nullopt;
      prefix = at;
    } else if (instruction.raw.imm[0].is_relative) {
      const std::uint64_t target = at + instruction.raw.imm[0].value.s;
      if (target > 0 && target < prefix) return std::nullopt;
    }
  }
  return prefix >= kJumpSize ? std::optional(prefix) : std::nullopt;
}

decltype(protocol::KnownFile::detours) find_detours(int file) {
  decltype(protocol::KnownFile::detours) detours{};
  static_assert(std::size(kWanted) == detours.size());
  elf_version(EV_CURRENT);
  // Read, not mapped: a file that is cut short meanwhile must not bring the coordinator down.
  const std::unique_ptr<Elf, int (*)(Elf*)> elf(elf_begin(file, ELF_C_READ, nullptr), elf_end);
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf.get(), section)) != nullptr;) {
    GElf_Shdr header{};
    if (gelf_getshdr(section, &header) == nullptr ||
        (header.sh_type != SHT_DYNSYM && header.sh_type != SHT_SYMTAB))
      continue;
    Elf_Data* symbols = elf_getdata(section, nullptr);
    GElf_Sym symbol{};
    for (int i = 0; gelf_getsym(symbols, i, &symbol) != nullptr; ++i) {
      if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_shndx == SHN_UNDEF) continue;
      const char* name = elf_strptr(elf.get(), header.sh_link, symbol.st_name);
      const auto* wanted = std::ranges::find(kWanted, name != nullptr ? name : "", &Wanted::name);
      if (wanted == std::end(kWanted)) continue;
      detours[wanted - kWanted] =
          plan_detour(elf.get(), symbol, *wanted).value_or(protocol::Detour{});
    }
  }
  return detours;
}

}  // namespace mvx
