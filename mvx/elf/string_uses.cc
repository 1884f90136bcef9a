#include "mvx/elf/string_uses.h"

#include <cstring>
#include <set>

#include "mvx/elf/decoder.h"

namespace mvx {
namespace {

// Searching more would hold up the start of a large program.
constexpr std::size_t kLargestSegment = std::size_t{2} << 20;

// Calls `visit(address, bytes)` for each segment with exactly these permissions.
void for_each_segment(const ElfFile& file, GElf_Word flags, auto visit) {
  for (const GElf_Phdr& segment : file.segments()) {
    if (segment.p_type == PT_LOAD && segment.p_flags == flags &&
        segment.p_filesz <= kLargestSegment)
      visit(segment.p_vaddr, file.read_at_address(segment.p_vaddr, segment.p_filesz));
  }
}

// The offset of the first direct call, unless control may leave by a jump or a return before it.
std::optional<std::size_t> find_next_call(std::span<const std::uint8_t> code) {
  constexpr std::size_t kReach = 128;
  const Decoder decoder;
  for (std::size_t at = 0; at < std::min(code.size(), kReach);) {
    const auto instruction = decoder.decode(code.subspan(at));
    if (!instruction) break;
    if (instruction->mnemonic == ZYDIS_MNEMONIC_CALL && instruction->raw.imm[0].is_relative != 0)
      return at;
    if (instruction->meta.branch_type != ZYDIS_BRANCH_TYPE_NONE &&
        instruction->meta.category != ZYDIS_CATEGORY_COND_BR)
      break;
    at += instruction->length;
  }
  return std::nullopt;
}

}  // namespace

std::vector<std::uint64_t> find_calls_with_string(const ElfFile& file,
                                                  const std::vector<std::string>& starts) {
  std::set<std::uint64_t> strings;
  for_each_segment(file, PF_R, [&](std::uint64_t address, const Bytes& data) {
    const std::string_view text(reinterpret_cast<const char*>(data.data()), data.size());
    for (const std::string& start : starts) {
      for (auto at = text.find(start); at != std::string_view::npos; at = text.find(start, at + 1))
        strings.insert(address + at);
    }
  });
  std::vector<std::uint64_t> calls;
  if (strings.empty()) return calls;
  for_each_segment(file, PF_R | PF_X, [&](std::uint64_t address, const Bytes& code) {
    // `lea reg, [rip + displacement]` is REX.W, 8d, a ModRM byte and four bytes of displacement.
    constexpr std::size_t kSize = 7;
    for (std::size_t at = 0; at + kSize <= code.size(); ++at) {
      if ((code[at] & 0xfb) != 0x48 || code[at + 1] != 0x8d || (code[at + 2] & 0xc7) != 5) continue;
      std::int32_t displacement = 0;
      std::memcpy(&displacement, &code[at + 3], sizeof displacement);
      if (!strings.contains(address + at + kSize + displacement)) continue;
      if (const auto call = find_next_call(std::span(code).subspan(at)))
        calls.push_back(address + at + *call);
    }
  });
  return calls;
}

}  // namespace mvx
