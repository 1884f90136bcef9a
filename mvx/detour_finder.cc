#include "mvx/detour_finder.h"

#include <algorithm>
#include <string_view>

#include "mvx/decoder.h"

namespace mvx {
namespace {

constexpr std::size_t kJumpSize = 5;

struct Wanted {
  std::string_view name;
  std::uint8_t buffer_argument;
  std::uint8_t size_argument;
};

// OpenSSL mixes an address into its generator. In version 3 the last two only call the first two.
constexpr std::string_view kCommonPrefix = "RAND_";
constexpr Wanted kWanted[] = {
    {"RAND_bytes_ex", 1, 2},
    {"RAND_priv_bytes_ex", 1, 2},
    {"RAND_bytes", 0, 1},
    {"RAND_priv_bytes", 0, 1},
};

protocol::Detour plan_detour(const ElfFile& file, const GElf_Sym& symbol, const Wanted& wanted) {
  protocol::Detour detour{file.offset_of(symbol.st_value).value_or(0), wanted.buffer_argument,
                          wanted.size_argument};
  const Bytes code = file.read_at_address(symbol.st_value, symbol.st_size);
  const std::optional<std::size_t> size = movable_prefix(code);
  if (!size || *size > detour.replaced.size()) return {};
  detour.replaced_size = *size;
  std::copy_n(code.begin(), *size, detour.replaced.begin());
  return detour;
}

}  // namespace

std::optional<std::size_t> movable_prefix(std::span<const std::uint8_t> function) {
  const Decoder decoder;
  std::size_t prefix = 0;
  for (std::size_t at = 0; at < function.size();) {
    const auto instruction = decoder.decode(function.subspan(at));
    if (!instruction) return std::nullopt;
    at += instruction->length;
    if (prefix < kJumpSize) {
      const bool transfers = instruction->meta.branch_type != ZYDIS_BRANCH_TYPE_NONE;
      if (transfers || (instruction->attributes & ZYDIS_ATTRIB_IS_RELATIVE) != 0)
        return std::nullopt;
      prefix = at;
    } else if (instruction->raw.imm[0].is_relative) {
      const std::uint64_t target = at + instruction->raw.imm[0].value.s;
      if (target > 0 && target < prefix) return std::nullopt;
    }
  }
  return prefix >= kJumpSize ? std::optional(prefix) : std::nullopt;
}

decltype(protocol::KnownFile::detours) find_detours(const ElfFile& file) {
  decltype(protocol::KnownFile::detours) detours{};
  static_assert(std::size(kWanted) == detours.size());
  for (const auto& [name, symbol] : file.functions_with(kCommonPrefix)) {
    const auto* wanted = std::ranges::find(kWanted, name, &Wanted::name);
    if (wanted != std::end(kWanted)) detours[wanted - kWanted] = plan_detour(file, symbol, *wanted);
  }
  return detours;
}

}  // namespace mvx
