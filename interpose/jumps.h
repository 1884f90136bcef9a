// The machine code of rewriting, as plain functions of bytes.
//
// A site is two bytes long and a jump five. There are three ways to jump from one all the same:
//
//   punned     E9 xx | a b c      The three bytes after the site complete the displacement, and
//                                 xx picks the stub's place in a window of 256 bytes.
//   prefixed   48 E9 | a b c d    The four bytes after it are the displacement.
//   via padding  EB xx            A short jump to a full one that is hidden in padding.
//
// Only the site's own two bytes change, so a jump to the next instruction still works.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>

#include "interpose/kernel.h"

namespace interpose {

inline constexpr std::size_t kSiteSize = 2;
inline constexpr std::size_t kJumpSize = 5;
inline constexpr std::size_t kPrefixedJumpSize = 6;
inline constexpr std::size_t kStubSize = 41;

using SiteBytes = std::array<std::uint8_t, kSiteSize>;
using JumpBytes = std::array<std::uint8_t, kJumpSize>;
using StubBytes = std::array<std::uint8_t, kStubSize>;
using Code = std::span<const std::uint8_t>;

// `following` is the code after the site's two bytes.
Range punned_window(Address site, Code following);
SiteBytes punned_jump(Range window, Address stub);

Address prefixed_target(Address site, Code following);
inline constexpr SiteBytes kPrefixedJump = {0x48, 0xe9};

// The first room for a full jump, from `from` on, that a short jump at `site` reaches.
// `code` starts at the address `base`.
std::optional<Address> find_padding(Code code, Address base, Address site, Address from);
SiteBytes short_jump(Address site, Address target);
JumpBytes full_jump(Address from, Address target);

// What stubs add to the offsets in the Thread: 0, or under isolation THREAD_MAILBOX.
inline constinit std::uint32_t stub_base = 0;
// Where each of a stub's instructions but the first starts.
inline constexpr std::size_t kStepsOfStub[] = {9, 21, 33};

// Stores `event` and `next` in the Thread and jumps to the gate. It uses no register or flag.
StubBytes make_stub(std::uint8_t event, Address next);
bool starts_stub(Code code);
inline std::uint8_t event_of_stub(Code stub) { return stub[8]; }
Address next_of_stub(const StubBytes& stub);

}  // namespace interpose
