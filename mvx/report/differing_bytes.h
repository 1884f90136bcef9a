// Recognising what a program has let out, from the bytes or the argument in which variants differ.
#pragma once

#include <optional>

#include "mvx/report/finding.h"

namespace mvx {

// The parts of a window.
enum class Area { kCode, kHeap, kData, kStack };

// A stretch of the follower's excerpt.
struct Stretch {
  std::size_t start = 0;
  std::size_t size = 0;
};

struct Leak {
  Area area;
  // The address as each side has it. Both are 0 if only some of its low bits are there.
  std::uint64_t leaders = 0;
  std::uint64_t followers = 0;
  bool is_text = false;
  Stretch stretch{};  // Empty if it is in an argument.
};

// If what differs is one address as each variant has it: raw, in hexadecimal or in decimal.
std::optional<Leak> find_leak(const Finding& finding);

// Whether the follower has `fill` there, raw or printed as a number.
bool shows_fill(const protocol::Divergence& divergence, std::uint8_t fill);

// Whether the bytes are a link of glibc's list of free blocks.
bool shows_free_list(const Finding& finding);

// The first bytes of the excerpts that differ, as far as they go on doing so.
Stretch first_stretch(const protocol::Divergence& divergence);

// Where the follower has what lies at this offset of the leader's window, as an offset of its own.
std::uint64_t followers_offset(const Finding& finding, std::uint64_t leaders_offset);

}  // namespace mvx
