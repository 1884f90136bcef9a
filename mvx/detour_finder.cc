#include "mvx/detour_finder.h"

#include <algorithm>
#include <string_view>

#include "mvx/decoder.h"

namespace mvx {
namespace {

constexpr std::size_t kJumpSize = 5;

using Kind = protocol::Detour::Kind;

struct Wanted {
  std::string_view name;
  Kind kind;
  std::uint8_t buffer_argument = 0;
  std::uint8_t size_argument = 0;
  // The place is after this many direct calls, counted from the start of the function.
  int calls_before = 0;
};

constexpr Wanted kWanted[] = {
    // OpenSSL mixes an address into its generator.
    {"RAND_bytes_ex", Kind::kOutput, 1, 2},
    {"RAND_priv_bytes_ex", Kind::kOutput, 1, 2},
    {"RAND_bytes", Kind::kOutput, 0, 1},
    {"RAND_priv_bytes", Kind::kOutput, 0, 1},
    // So does HAProxy.
    {"ha_random_seed", Kind::kSeed, 0, 1},
    // Lua calls time(), and then hashes some addresses to seed its tables.
    {.name = "lua_newstate", .kind = Kind::kSeedInEax, .calls_before = 2},
    // PostgreSQL logs structures with uninitialised padding, and then a checksum of them.
    {"XLogRegisterData", Kind::kStaleInput, 0, 1},
    {"XLogRegisterBufData", Kind::kStaleInput, 1, 2},
};

struct Decoded {
  std::size_t offset;
  ZydisDecodedInstruction instruction;

  std::size_t end() const { return offset + instruction.length; }
  bool is_direct_branch() const { return instruction.raw.imm[0].is_relative != 0; }
};

// Nothing if any of it cannot be decoded.
std::vector<Decoded> decode_all(std::span<const std::uint8_t> function) {
  const Decoder decoder;
  std::vector<Decoded> all;
  for (std::size_t at = 0; at < function.size(); at = all.back().end()) {
    const auto instruction = decoder.decode(function.subspan(at));
    if (!instruction) return {};
    all.push_back({at, *instruction});
  }
  return all;
}

}  // namespace

std::optional<protocol::Detour> plan_detour(std::span<const std::uint8_t> function,
                                            int calls_before) {
  const std::vector<Decoded> all = decode_all(function);
  auto next = all.begin();
  for (; calls_before > 0 && next != all.end(); ++next) {
    if (next->instruction.mnemonic == ZYDIS_MNEMONIC_CALL && next->is_direct_branch())
      --calls_before;
  }
  if (next == all.end()) return std::nullopt;

  const std::size_t start = next->offset;
  protocol::Detour detour{.file_offset = start};
  for (; detour.replaced_size < kJumpSize; ++next) {
    if (next == all.end() || next->instruction.meta.branch_type != ZYDIS_BRANCH_TYPE_NONE)
      return std::nullopt;
    if ((next->instruction.attributes & ZYDIS_ATTRIB_IS_RELATIVE) != 0) {
      detour.displacement_at = next->offset - start + next->instruction.raw.disp.offset;
    }
    detour.replaced_size = next->end() - start;
  }
  const auto jumps_inside = [&](const Decoded& other) {
    const std::size_t target = other.end() + other.instruction.raw.imm[0].value.s;
    return other.is_direct_branch() && target > start && target < start + detour.replaced_size;
  };
  if (std::ranges::any_of(all, jumps_inside)) return std::nullopt;
  std::ranges::copy(function.subspan(start, detour.replaced_size), detour.replaced.begin());
  return detour;
}

decltype(protocol::KnownFile::detours) find_detours(const ElfFile& file) {
  decltype(protocol::KnownFile::detours) detours{};
  static_assert(std::size(kWanted) == detours.size());
  for (std::size_t i = 0; i < detours.size(); ++i) {
    const Wanted& wanted = kWanted[i];
    const auto functions = file.functions_with(wanted.name);
    const auto found = functions.find(wanted.name);
    if (found == functions.end()) continue;
    const GElf_Sym& symbol = found->second;
    const auto detour =
        plan_detour(file.read_at_address(symbol.st_value, symbol.st_size), wanted.calls_before);
    if (!detour) continue;
    detours[i] = *detour;
    detours[i].file_offset += file.offset_of(symbol.st_value).value_or(0);
    detours[i].kind = wanted.kind;
    detours[i].buffer_argument = wanted.buffer_argument;
    detours[i].size_argument = wanted.size_argument;
  }
  return detours;
}

}  // namespace mvx
