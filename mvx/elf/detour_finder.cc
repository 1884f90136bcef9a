#include "mvx/elf/detour_finder.h"

#include <algorithm>
#include <bit>
#include <string_view>

#include "mvx/elf/decoder.h"
#include "mvx/elf/string_uses.h"

namespace mvx {
namespace {

constexpr std::size_t kJumpSize = 5;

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

// Adds one more instruction to those that make way. Returns false if it cannot move.
bool move_instruction(protocol::Detour& detour, const ZydisDecodedInstruction& instruction,
                      std::span<const std::uint8_t> bytes) {
  const bool relative = (instruction.attributes & ZYDIS_ATTRIB_IS_RELATIVE) != 0;
  const bool conditional = instruction.meta.category == ZYDIS_CATEGORY_COND_BR;
  const bool ends_early = instruction.meta.branch_type != ZYDIS_BRANCH_TYPE_NONE && !conditional &&
                          bytes.size() < kJumpSize;
  if (ends_early || (relative && detour.displacement_at != 0)) return false;

  Bytes moved(bytes.begin(), bytes.end());
  std::size_t displacement_at = instruction.raw.imm[0].is_relative != 0
                                    ? instruction.raw.imm[0].offset
                                    : instruction.raw.disp.offset;
  if (conditional && bytes.size() < kJumpSize) {
    // The long form of the same jump ends four bytes later.
    if (bytes[0] >> 4 != 7) return false;
    const auto distance = std::bit_cast<std::array<std::uint8_t, 4>>(
        static_cast<std::int32_t>(instruction.raw.imm[0].value.s - 4));
    moved = {0x0f,        static_cast<std::uint8_t>(bytes[0] + 0x10),
             distance[0], distance[1],
             distance[2], distance[3]};
    displacement_at = 2;
  } else if (instruction.raw.imm[0].is_relative != 0 && instruction.raw.imm[0].size != 32) {
    // Prefixes have made it long, but its displacement would not reach back from the stub.
    return false;
  }
  if (relative) detour.displacement_at = detour.moved_size + displacement_at;
  std::ranges::copy(moved, &detour.moved[detour.moved_size]);
  detour.moved_size += moved.size();
  detour.replaced_size += bytes.size();
  return true;
}

void add_detour(std::optional<protocol::Detour> detour, std::optional<std::uint64_t> offset,
                const Quirk& wanted, protocol::KnownFile& known) {
  if (!detour || known.detour_count == known.detours.size()) return;
  detour->file_offset += offset.value_or(0);
  detour->kind = static_cast<protocol::Detour::Kind>(wanted.mechanism);
  detour->buffer_argument = wanted.buffer_argument;
  detour->size_argument = wanted.size_argument;
  // One function may have several names, and one name several versions.
  const std::span found = std::span(known.detours).first(known.detour_count);
  if (std::ranges::count(found, detour->file_offset, &protocol::Detour::file_offset) == 0) {
    known.detours[known.detour_count++] = *detour;
  }
}

bool is_needed(Mechanism mechanism, Needs needs) {
  switch (mechanism) {
    case Mechanism::kRunInTurn:
      return needs.relaxed;
    case Mechanism::kCountCalls:
      return needs.has_other_builds && !needs.relaxed;
    case Mechanism::kShareString:
      return needs.has_other_builds;
    // Elsewhere the ciphertext shows every difference, and these would cost a server a tenth.
    case Mechanism::kPlaintext:
    case Mechanism::kPlaintextWithCount:
    case Mechanism::kEndOfPlaintext:
      return needs.has_other_builds || needs.continues;
    case Mechanism::kAllocates:
    case Mechanism::kAllocatesCleared:
    case Mechanism::kReallocates:
    case Mechanism::kFrees:
      return needs.fills_heap;
    case Mechanism::kCodeLayout:
    case Mechanism::kCommonImage:
      return needs.chooses_layout;
    case Mechanism::kStaleFile:
    case Mechanism::kHideRandomInstructions:
      return false;
    default:
      return needs.layouts_differ;
  }
}

bool is_named_runtime(const ElfFile& file, const std::string& path, const Quirks& quirks) {
  const std::vector<std::string_view> libraries = file.library_names();
  const auto is_mentioned = [&](const std::string& start) {
    return std::ranges::any_of(libraries,
                               [&](std::string_view name) { return name.starts_with(start); });
  };
  return std::ranges::any_of(quirks, [&](const Quirk& quirk) {
    return std::ranges::any_of(quirk.libraries, is_mentioned) ||
           std::ranges::any_of(quirk.sections,
                               [&](const std::string& name) { return file.has_section(name); }) ||
           std::ranges::count(quirk.executables, path) != 0;
  });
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
    if (next == all.end() ||
        !move_instruction(detour, next->instruction,
                          function.subspan(next->offset, next->instruction.length))) {
      return std::nullopt;
    }
  }
  const auto jumps_inside = [&](const Decoded& other) {
    const std::size_t target = other.end() + other.instruction.raw.imm[0].value.s;
    return other.is_direct_branch() && target > start && target < start + detour.replaced_size;
  };
  if (std::ranges::any_of(all, jumps_inside)) return std::nullopt;
  return detour;
}

void apply_quirks(const ElfFile& file, const std::string& path, const Quirks& quirks, Needs needs,
                  protocol::KnownFile& known) {
  known.needs_code_layout = needs.chooses_layout && is_named_runtime(file, path, quirks);
  std::vector<std::string_view> names;
  std::vector<const Quirk*> quirk_of_name;
  for (const Quirk& quirk : quirks) {
    if (!is_needed(quirk.mechanism, needs)) continue;
    if (quirk.mechanism == Mechanism::kShareString) {
      constexpr std::size_t kCallSize = 5;
      for (const std::uint64_t call : find_calls_with_string(file, quirk.names)) {
        add_detour(plan_detour(file.read_at_address(call, kCallSize), 0), file.offset_of(call),
                   quirk, known);
      }
      continue;
    }
    names.insert(names.end(), quirk.names.begin(), quirk.names.end());
    quirk_of_name.resize(names.size(), &quirk);
  }
  file.for_each_function(names, [&](std::string_view name, const GElf_Sym& symbol) {
    for (std::size_t i = 0; i < names.size(); ++i) {
      if (quirk_of_name[i]->mechanism == Mechanism::kCommonAddresses) {
        known.needs_common_addresses |= name.ends_with(names[i]);
      } else if (quirk_of_name[i]->mechanism == Mechanism::kCodeLayout) {
        known.needs_code_layout |= name == names[i];
      } else if (quirk_of_name[i]->mechanism == Mechanism::kCommonImage) {
        known.needs_common_image |= name == names[i];
      } else if (name == names[i]) {
        add_detour(plan_detour(file.read_at_address(symbol.st_value, symbol.st_size),
                               quirk_of_name[i]->calls_before),
                   file.offset_of(symbol.st_value), *quirk_of_name[i], known);
      }
    }
  });
}

}  // namespace mvx
