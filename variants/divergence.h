// A follower that cannot go on says why, and ends.
#pragma once

#include <span>
#include <string_view>

#include "variants/call.h"
#include "variants/exchange.h"

namespace variants {

[[noreturn, gnu::noinline]] void diverge(const Call& call, protocol::DivergenceKind kind,
                                         int argument = -1);

struct MemoryDifference {
  std::span<const std::byte> leaders;  // One piece.
  interpose::Range own;                // From the start of that piece to the buffer's end.
  std::uint64_t offset;                // Of the piece, in the whole.
  std::size_t same;                    // Bytes at the start of the piece that are equal.
};

[[noreturn, gnu::noinline]] void diverge_in_memory(const Call& call, Subject subject,
                                                   const MemoryDifference& difference);

// The same for a page of the mapped file at `path`, with the offset in that file. `difference` is
// null if the leader has not stored to the page.
[[noreturn, gnu::noinline]] void diverge_in_mapping(const Call& call, std::string_view path,
                                                    const MemoryDifference* difference);

// For bytes of which there is nothing to show any more.
[[noreturn, gnu::noinline]] void diverge_in_data(const Call& call, std::string_view reason);

// The two halves of diverge(). The coordinator ends the whole variant when it gets the message.
protocol::Message describe_divergence(const Call& call, protocol::DivergenceKind kind);
[[noreturn]] void report_and_wait(const Call& call, const protocol::Message& message, int evidence);

// The variants agree, but mvx cannot replicate what the leader did.
[[noreturn, gnu::noinline]] void cannot_follow(const Call& call, std::string_view reason);

}  // namespace variants
