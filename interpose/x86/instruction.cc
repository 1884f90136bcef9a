#include "interpose/x86/instruction.h"

#include <algorithm>
#include <array>
#include <string_view>

namespace interpose {
namespace {

using Flow = Instruction::Flow;

// What follows each opcode, in rows of 16:
//
//   .  nothing      m  a ModRM byte       g  that, and a constant if it is a test
//   b  one byte     B  ModRM and b        j  a jump of one byte
//   z  two or four  Z  ModRM and z        J  a jump of four
//   w  two          v  up to eight        o  an address        e  three        x  unknown
// clang-format off
constexpr std::string_view kPlainOpcodes =
    "mmmmbzxxmmmmbzxx" "mmmmbzxxmmmmbzxx" "mmmmbzxxmmmmbzxx" "mmmmbzxxmmmmbzxx"
    "xxxxxxxxxxxxxxxx" "................" "xxxmxxxxzZbB...." "jjjjjjjjjjjjjjjj"
    "BZxBmmmmmmmmmmmm" "..........x....." "oooo....bz......" "bbbbbbbbvvvvvvvv"
    "BBw.xxBZe.w..bx." "mmmmxxx.mmmmmmmm" "jjjjbbbbJJxj...." "x.xx..gg......mm";
constexpr std::string_view kEscapedOpcodes =
    "mmmmx.....x.xm.x" "mmmmmmmmmmmmmmmm" "xxxxxxxxmmmmmmmm" "......x.xxxxxxxx"
    "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "BBBBmmm.xxxxmmmm"
    "JJJJJJJJJJJJJJJJ" "mmmmmmmmmmmmmmmm" "...mBmxx...mBmmm" "mmmmmmmmmmBmmmmm"
    "mmBmBBBm........" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm";
// clang-format on

constexpr std::uint8_t kRexBase = 1;
constexpr std::uint8_t kRexIndex = 2;
constexpr std::uint8_t kRexWide = 8;

bool is_among(std::uint8_t value, std::initializer_list<std::uint8_t> all) {
  return std::ranges::find(all, value) != all.end();
}

unsigned extension_of(const Instruction& instruction) {
  return instruction.modrm.value_or(0) >> 3 & 7;
}

// Past the end it gives zeroes, and counts on.
class Bytes {
 public:
  explicit Bytes(std::span<const std::uint8_t> code) : code_(code) {}

  std::size_t taken() const { return taken_; }
  std::uint8_t peek() const { return taken_ < code_.size() ? code_[taken_] : 0; }
  std::uint8_t take() {
    const std::uint8_t byte = peek();
    ++taken_;
    return byte;
  }
  // Of one byte or four.
  std::int32_t take_signed(std::size_t size) {
    if (size == 1) return static_cast<std::int8_t>(take());
    std::uint32_t value = 0;
    for (std::size_t i = 0; i < size; ++i) value |= std::uint32_t{take()} << 8 * i;
    return static_cast<std::int32_t>(value);
  }
  void skip(std::size_t count) { taken_ += count; }

 private:
  std::span<const std::uint8_t> code_;
  std::size_t taken_ = 0;
};

void read_prefixes(Bytes& bytes, Instruction& instruction) {
  for (;; bytes.take()) {
    const std::uint8_t byte = bytes.peek();
    const bool is_rex = byte >> 4 == 4;
    if (!is_rex &&
        !is_among(byte, {0x26, 0x2e, 0x36, 0x3e, 0x64, 0x65, 0x66, 0x67, 0xf0, 0xf2, 0xf3}))
      return;
    // It counts only as the last prefix.
    instruction.rex = is_rex ? byte & 15 : 0;
    instruction.is_thread_local |= byte == 0x64;
    instruction.is_narrow |= byte == 0x66;
    instruction.has_short_address |= byte == 0x67;
    instruction.repeats |= byte == 0xf3;
  }
}

// Returns what follows it, as a letter of the tables.
char read_opcode(Bytes& bytes, Instruction& instruction) {
  const std::uint8_t first = bytes.take();
  if (first == 0xc5) {
    instruction.map = 1;
    bytes.skip(1);
  } else if (first == 0xc4 || first == 0x62) {
    const std::uint8_t fields = bytes.take();
    instruction.map = fields & (first == 0xc4 ? 31 : 7);
    instruction.rex = ~fields >> 5 & 7;
    bytes.skip(first == 0xc4 ? 1 : 2);
    if (instruction.map == 0) return 'x';
  } else if (first == 0x0f) {
    instruction.map = bytes.peek() == 0x38 ? 2 : bytes.peek() == 0x3a ? 3 : 1;
    if (instruction.map != 1) bytes.skip(1);
  } else {
    instruction.opcode = first;
    // 8F with any other extension than 0 is one of AMD's XOP prefixes.
    return first == 0x8f && (bytes.peek() & 0x38) != 0 ? 'x' : kPlainOpcodes[first];
  }
  instruction.opcode = bytes.take();
  return instruction.map == 1   ? kEscapedOpcodes[instruction.opcode]
         : instruction.map == 2 ? 'm'
         : instruction.map == 3 ? 'B'
                                : 'x';
}

void read_modrm(Bytes& bytes, Instruction& instruction) {
  const std::uint8_t modrm = bytes.take();
  instruction.modrm = modrm;
  const unsigned mode = modrm >> 6;
  if (mode == 3) return;
  const bool has_sib = (modrm & 7) == 4;
  if (has_sib) instruction.sib = bytes.take();
  const bool has_no_base = mode == 0 && ((has_sib ? instruction.sib : modrm) & 7) == 5;
  if (has_no_base && !has_sib) instruction.relative_at = bytes.taken();
  if (mode != 0 || has_no_base) instruction.distance = bytes.take_signed(mode == 1 ? 1 : 4);
}

std::size_t size_of_constant(char form, const Instruction& instruction) {
  const bool is_wide = (instruction.rex & kRexWide) != 0;
  const std::size_t full = instruction.is_narrow && !is_wide ? 2 : 4;
  switch (form) {
    case 'b':
    case 'B':
      return 1;
    case 'w':
      return 2;
    case 'e':
      return 3;
    case 'z':
    case 'Z':
      return full;
    case 'v':
      return is_wide ? 8 : full;
    case 'o':
      return instruction.has_short_address ? 4 : 8;
    case 'g':
      return extension_of(instruction) > 1 ? 0 : instruction.opcode == 0xf6 ? 1 : full;
    default:
      return 0;
  }
}

Flow flow_of(char form, const Instruction& instruction) {
  const std::uint8_t opcode = instruction.opcode;
  if (instruction.map == 1) {
    // RDTSC, CPUID and their like are the rewriter's.
    if (opcode <= 0x0b || opcode >> 4 == 3 || opcode == 0xa2) return Flow::kSystem;
    return form == 'J' ? Flow::kBranch : Flow::kNext;
  }
  if (instruction.map != 0) return Flow::kNext;
  if (opcode >> 4 == 7) return Flow::kBranch;
  if (opcode == 0xe9 || opcode == 0xeb) return Flow::kJump;
  if (is_among(opcode, {0x8e, 0x9c, 0x9d, 0xca, 0xcb, 0xcc, 0xcd, 0xcf, 0xf1, 0xf4}))
    return Flow::kSystem;
  if (opcode == 0xc2 || opcode == 0xc3 || (opcode == 0xff && extension_of(instruction) == 4))
    return Flow::kIndirect;
  const bool is_call = opcode == 0xff && is_among(extension_of(instruction), {2, 3, 5});
  const bool is_transaction = opcode == 0xc7 && instruction.modrm == 0xf8;
  return form == 'j' || form == 'J' || is_call || is_transaction ? Flow::kBound : Flow::kNext;
}

}  // namespace

std::optional<Instruction> decode(std::span<const std::uint8_t> code) {
  Instruction instruction;
  Bytes bytes(code);
  read_prefixes(bytes, instruction);
  const char form = read_opcode(bytes, instruction);
  if (form == 'm' || form == 'B' || form == 'Z' || form == 'g') read_modrm(bytes, instruction);
  if (form == 'j' || form == 'J') instruction.distance = bytes.take_signed(form == 'j' ? 1 : 4);
  bytes.skip(size_of_constant(form, instruction));
  if (form == 'x' || bytes.taken() > std::min(code.size(), Instruction::kMaxSize))
    return std::nullopt;
  instruction.size = bytes.taken();
  instruction.flow = flow_of(form, instruction);
  return instruction;
}

unsigned Instruction::repeated_size() const {
  if (!repeats || has_short_address || is_thread_local ||
      !(is_copy() || is(0, 0xaa) || is(0, 0xab)))
    return 0;
  return opcode % 2 == 0 ? 1 : (rex & kRexWide) != 0 ? 8 : is_narrow ? 2 : 4;
}

bool Instruction::overwrites_flags() const {
  if (map != 0) return false;
  // Arithmetic comes in eight kinds, of which the third and fourth use the carry.
  const auto uses_carry = [](unsigned kind) { return kind == 2 || kind == 3; };
  if (opcode < 0x40) return !uses_carry(opcode >> 3);
  if (is_among(opcode, {0x80, 0x81, 0x83})) return !uses_carry(extension_of(*this));
  return is_among(opcode, {0x69, 0x6b, 0x84, 0x85});  // imul, test
}

// These are moves, lea, no-ops and the arithmetic of vector registers.
bool Instruction::leaves_flags_alone() const {
  if (map == 0)
    return opcode >> 4 == 0xb ||
           is_among(opcode, {0x63, 0x88, 0x89, 0x8a, 0x8b, 0x8d, 0x90, 0xc6, 0xc7});
  return map == 1 && (opcode >> 4 == 1 || opcode >> 4 == 5 || opcode >> 4 == 6 ||
                      is_among(opcode, {0x28, 0x29, 0x7e, 0x7f, 0xb6, 0xb7, 0xbe, 0xbf}));
}

std::optional<Address> Instruction::operand(std::span<const std::uint64_t, 16> registers,
                                            Address next, Address thread_pointer) const {
  const bool only_computes = is(0, 0x8d) || (map == 1 && opcode >= 0x18 && opcode <= 0x1f);
  if (!modrm || *modrm >> 6 == 3 || only_computes) return std::nullopt;
  Address address = distance + (relative_at != 0 ? next : 0);
  const bool has_sib = (*modrm & 7) == 4;
  const unsigned base = (has_sib ? sib : *modrm) & 7;
  const unsigned index = (sib >> 3 & 7) | ((rex & kRexIndex) != 0 ? 8 : 0);
  if (has_sib && index != 4) address += registers[index] << (sib >> 6);
  if (*modrm >> 6 != 0 || base != 5) address += registers[base | ((rex & kRexBase) != 0 ? 8 : 0)];
  return (has_short_address ? address & UINT32_MAX : address) +
         (is_thread_local ? thread_pointer : 0);
}

}  // namespace interpose
