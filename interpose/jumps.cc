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

// Go's linker fills the gaps between functions with breakpoints. A constant may look the same, but
// does not follow the end of a function and also stop at an aligned address.
Range breakpoints_at(Code code, Address base, std::size_t at) {
  if (at < kJumpSize || code[at] != kBreakpoint || code[at - 1] == kBreakpoint) return {};
  const bool follows_end = code[at - 1] == kReturn || code[at - 2] == kShortJump ||
                           code[at - kJumpSize] == kJump || code[at - kJumpSize] == kCall;
  std::size_t end = at;
  while (end < code.size() && code[end] == kBreakpoint) ++end;
  return follows_end ? Range{base + at, align_down(base + end, kFunctionAlignment)} : Range{};
}

// Assemblers pad with this no-op. It is the same no-op whatever its last five bytes are, so they
// can hold a jump even if it is run.
Range long_no_op_at(Code code, Address base, std::size_t at) {
  constexpr std::array<std::uint8_t, 8> kNoOp = {0x0f, 0x1f, 0x84};
  if (at + kNoOp.size() > code.size() || !std::ranges::equal(code.subspan(at, kNoOp.size()), kNoOp))
    return {};
  return {base + at + kNoOp.size() - kJumpSize, base + at + kNoOp.size()};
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
  for (std::size_t at = 0; at < code.size(); ++at) {
    for (const Range room : {breakpoints_at(code, base, at), long_no_op_at(code, base, at)}) {
      const Address place = std::max({room.start, from, reach.start});
      if (reach.contains(place) && place + kJumpSize <= room.end) return place;
    }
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
  std::uint8_t* out = put(stub.data(), kStoreByte, stub_base + THREAD_EVENT);
  *out++ = event;
  out = put(put(out, kStoreWord, stub_base + THREAD_RIP), next);
  out = put(put(out, kStoreWord, stub_base + THREAD_RIP + 4), next >> 32);
  put(out, kJumpThrough, stub_base + THREAD_GATE);
  return stub;
}

Address next_of_stub(const StubBytes& stub) {
  const auto half_at = [&](std::size_t at) {
    return Address{static_cast<std::uint32_t>(
        displacement(stub[at], stub[at + 1], stub[at + 2], stub[at + 3]))};
  };
  return half_at(17) | half_at(29) << 32;
}

bool starts_stub(Code code) {
  std::array<std::uint8_t, 8> start{};
  put(start.data(), kStoreByte, stub_base + THREAD_EVENT);
  return code.size() >= start.size() && std::ranges::equal(code.first(start.size()), start);
}

}  // namespace interpose
