#include "interpose/isolation/scanner.h"

#include <algorithm>

#include "interpose/x86/instruction.h"

namespace interpose {
namespace {

constexpr std::uint8_t kEscape = 0x0f;
constexpr std::uint8_t kLastOfWrpkru = 0xef;
constexpr std::uint8_t kSecondOfOthers = 0xae;

bool has_byte(std::uint64_t word, std::uint8_t byte) {
  constexpr std::uint64_t kOnes = 0x0101'0101'0101'0101;
  word ^= kOnes * byte;
  return ((word - kOnes) & ~word & kOnes << 7) != 0;
}

// Other prefixes may stand between that one and the opcode.
bool follows_repeat_prefix(Code code, std::size_t at) {
  constexpr std::uint8_t kPrefixes[] = {0x26, 0x2e, 0x36, 0x3e, 0x64, 0x65, 0x66, 0x67, 0xf2};
  for (std::size_t back = 1; back <= std::min(at, Instruction::kMaxSize - kKeyInstructionSize);
       ++back) {
    const std::uint8_t byte = code[at - back];
    if (byte == 0xf3) return true;
    if (byte >> 4 != 4 && std::ranges::count(kPrefixes, byte) == 0) return false;
  }
  return false;
}

bool is_key_instruction(Code code, std::size_t at) {
  if (code[at] != kEscape) return false;
  const std::uint8_t modrm = code[at + 2];
  if (code[at + 1] != kSecondOfOthers) return code[at + 1] == 1 && modrm == kLastOfWrpkru;
  const unsigned extension = modrm >> 3 & 7;
  return modrm >> 6 != 3 ? extension == 5 : extension == 3 && follows_repeat_prefix(code, at);
}

std::optional<Range> decode_up_to(Code code, std::size_t start, std::size_t offset) {
  while (const std::optional<Instruction> next = decode(code.subspan(start))) {
    if (start + next->size > offset) return Range{start, start + next->size};
    start += next->size;
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::size_t> find_key_instruction(Code code, std::size_t from) {
  for (std::size_t at = from; at + kKeyInstructionSize <= code.size();) {
    // Two of their bytes are rare, so most words need no closer look.
    std::uint64_t word = 0;
    if (at + 1 + sizeof word <= code.size()) {
      __builtin_memcpy(&word, &code[at + 1], sizeof word);
      if (!has_byte(word, kLastOfWrpkru) && !has_byte(word, kSecondOfOthers)) {
        at += sizeof word - 1;
        continue;
      }
    }
    if (is_key_instruction(code, at)) return at;
    ++at;
  }
  return std::nullopt;
}

std::optional<Range> find_enclosing_instruction(Code code, std::size_t offset,
                                                std::size_t known_start) {
  constexpr std::size_t kLeastRunUp = 64;
  std::optional<Range> found =
      known_start <= offset ? decode_up_to(code, known_start, offset) : std::nullopt;
  if (found || offset < kLeastRunUp) return found;
  for (std::size_t start = 0; start < Instruction::kMaxSize; ++start) {
    const std::optional<Range> other = decode_up_to(code, start, offset);
    if (found && other && found != other) return std::nullopt;
    if (other) found = other;
  }
  return found;
}

}  // namespace interpose
