#include "interpose/jumps.h"

#include <algorithm>

#include "interpose/thread_offsets.h"

namespace interpose {
namespace {

constexpr std::uint8_t kJump = 0xe9;
constexpr std::uint8_t kShortJump = 0xeb;
constexpr std::uint8_t kCall = 0xe8;
constexpr std::uint8_t kReturn = 0xc3;
constexpr std::uint8_t kBreakpoint = 0xcc;
constexpr std::size_t kFunctionAlignment = 16;

// Opcodes with the %gs prefix and an absolute 32-bit offset.
constexpr std::array<std::uint8_t, 4> kStoreByte = {0x65, 0xc6, 0x04, 0x25};
constexpr std::array<std::uint8_t, 4> kStoreWord = {0x65, 0xc7, 0x04, 0x25};
constexpr std::array<std::uint8_t, 4> kJumpThrough = {0x65, 0xff, 0x24, 0x25};

std::int32_t displacement(std::uint8_t a, std::uint8_t b, std::uint8_t c, std::uint8_t d) {
  return static_cast<std::int32_t>(a | b << 8 | c << 16 | std::uint32_t{d} << 24);
}

std::uint8_t* put(std::uint8_t* out, std::uint32_t value) {
  for (int i = 0; i < 4; ++i) *out++ = value >> 8 * i;
  return out;
}

std::uint8_t* put(std::uint8_t* out, Code opcode, std::uint32_t offset) {
  return put(std::ranges::copy(opcode, out).out, offset);
}

// The length of the filler instruction that `code` starts with, or 0. These are what Go's linker
// and the GNU and LLVM assemblers emit.
std::size_t filler_length(Code code) {
  if (code[0] == kBreakpoint) return 1;
  std::size_t at = 0;
  while (at < code.size() && (code[at] == 0x66 || code[at] == 0x2e)) ++at;
  if (at < code.size() && code[at] == 0x90) return at + 1;
  if (at + 3 > code.size() || code[at] != 0x0f || code[at + 1] != 0x1f) return 0;
  std::size_t zeroes = 0;
  switch (code[at + 2]) {
    case 0x00:
      break;
    case 0x40:
      zeroes = 1;
      break;
    case 0x44:
      zeroes = 2;
      break;
    case 0x80:
      zeroes = 4;
      break;
    case 0x84:
      zeroes = 5;
      break;
    default:
      return 0;
  }
  at += 3;
  if (at + zeroes > code.size() ||
      std::ranges::count(code.subspan(at, zeroes), 0) != static_cast<long>(zeroes)) {
    return 0;
  }
  return at + zeroes;
}

// Whether execution cannot fall into code[at]. Without a disassembly this is a guess, which the
// caller confirms by finding nothing but filler from there to an aligned address.
bool follows_dead_end(Code code, std::size_t at) {
  if (code[at - 1] == kReturn) return true;
  // Nothing runs into breakpoints on purpose, so before them a call that never returns counts too.
  return code[at] == kBreakpoint && code[at - 1] != kBreakpoint &&
         (code[at - 2] == kShortJump || code[at - kJumpSize] == kJump ||
          code[at - kJumpSize] == kCall);
}

}  // namespace

Range punned_window(Address site, Code following) {
  const Address start =
      site + kJumpSize + displacement(0, following[0], following[1], following[2]);
  return {start, start + 256};
}

SiteBytes punned_jump(Range window, Address stub) {
  return {kJump, static_cast<std::uint8_t>(stub - window.start)};
}

Address prefixed_target(Address site, Code following) {
  return site + kPrefixedJumpSize +
         displacement(following[0], following[1], following[2], following[3]);
}

std::optional<Address> find_padding(Code code, Address base, Address site, Address from) {
  const Range reach{site + kSiteSize - 128, site + kSiteSize + 128};
  for (std::size_t at = kJumpSize; at < code.size(); ++at) {
    if (!follows_dead_end(code, at)) continue;
    std::size_t end = at;
    std::size_t aligned_end = at;
    while (end < code.size() && filler_length(code.subspan(end)) != 0) {
      end += filler_length(code.subspan(end));
      if ((base + end) % kFunctionAlignment != 0) continue;
      aligned_end = end;
      // A function may begin with no-ops, but not with a breakpoint.
      if (end == code.size() || code[end] != kBreakpoint) break;
    }
    // No-ops that start at an aligned address are not there to align anything.
    if (code[at] != kBreakpoint && (base + at) % kFunctionAlignment == 0) continue;
    const Address place = std::max({base + at, from, reach.start});
    if (reach.contains(place) && place + kJumpSize <= base + aligned_end) return place;
  }
  return std::nullopt;
}

SiteBytes short_jump(Address site, Address target) {
  return {kShortJump, static_cast<std::uint8_t>(target - (site + kSiteSize))};
}

JumpBytes full_jump(Address from, Address target) {
  JumpBytes jump{kJump};
  put(&jump[1], target - (from + kJumpSize));
  return jump;
}

StubBytes make_stub(std::uint8_t event, Address next) {
  StubBytes stub{};
  // The event comes first: from then on a signal handler knows the thread to be in the monitor.
  std::uint8_t* out = put(stub.data(), kStoreByte, THREAD_EVENT);
  *out++ = event;
  out = put(put(out, kStoreWord, THREAD_RIP), next);
  out = put(put(out, kStoreWord, THREAD_RIP + 4), next >> 32);
  put(out, kJumpThrough, THREAD_GATE);
  return stub;
}

bool starts_stub(Code code) {
  std::array<std::uint8_t, 8> start{};
  put(start.data(), kStoreByte, THREAD_EVENT);
  return code.size() >= start.size() && std::ranges::equal(code.first(start.size()), start);
}

}  // namespace interpose
