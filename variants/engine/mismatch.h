// The ways in which a follower finds that it cannot go on. None of these functions returns.
#pragma once

#include <span>
#include <string_view>

#include "variants/engine/call.h"
#include "variants/protocol/messages.h"

namespace variants {

// What is being compared, for a report.
struct ComparedBytes {
  int argument = -1;
  bool outgoing = false;        // Part of the data that the call sends or stores.
  bool stale_pointers = false;  // It may hold pointers that nobody follows.
};

struct MemoryDifference {
  std::span<const std::byte> leaders;  // One piece.
  Range own;                           // From the start of that piece to the buffer's end.
  std::uint64_t offset;                // Of the piece, in the whole.
  std::size_t same;                    // Bytes at the start of the piece that are equal.
  // If `own` is a copy: where the program has the first byte that differs, or 0.
  Address original = 0;
};

struct Mismatch {
  DivergenceKind kind;
  int argument = -1;
  std::string_view reason{};
  const MemoryDifference* memory = nullptr;
  // It is about data that the call has only brought to light, so its kind holds even at an exit.
  bool is_about_earlier_data = false;
  bool is_plaintext = false;
  const char* mapped_file = nullptr;  // The path of the file, if that data was stored to one.
};

[[noreturn, gnu::noinline]] void diverge(const Call& call, const Mismatch& mismatch);

[[noreturn, gnu::noinline]] void diverge(const Call& call, DivergenceKind kind, int argument = -1);

// The variants agree, but mvx cannot replicate what the leader did.
[[noreturn, gnu::noinline]] void cannot_follow(const Call& call, std::string_view reason);

}  // namespace variants
