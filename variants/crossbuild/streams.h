// What one build has sent or been sent on a descriptor, and the other not yet. Output is compared
// as a stream of bytes however each build cuts it, and input is cut as the follower asks for it.
#pragma once

#include <optional>
#include <span>

#include "variants/crossbuild/backlog.h"
#include "variants/engine/call.h"
#include "variants/state/buffer.h"

namespace variants {

struct Stream {
  // The follower has written bytes for which the leader's are still to come.
  bool awaits_leader() const { return !ours.empty(); }
  bool has_output() const { return !ours.empty() || leaders.size() > history; }

  // Starts with the last few bytes that agreed, where a substitution may begin.
  Buffer leaders;
  std::size_t history = 0;
  Buffer ours;
  // The wildcard at the end of the last substitution, for a side that may have more bytes for it.
  std::uint16_t leaders_wildcard = 0;
  std::uint16_t our_wildcard = 0;
  std::uint64_t offset = 0;
  protocol::Entry last_write{};
  bool is_write_held = false;
  std::size_t unsent = 0;  // Of the last write, though they have been matched beforehand.
  // Set if the leader's last write took less than it was offered: to its error, or else 0.
  std::optional<long> shortfall;

  Buffer input;
  bool filled_buffer = false;  // The leader's last read filled its buffer, so it may go on reading.
  std::optional<long> input_end;  // The result of a read that brought nothing.

  int descriptor_plus_one = 0;
};

Stream& stream_of(int descriptor);
// Null if nothing is pending.
Stream* find_stream(int descriptor);
std::span<Stream> all_streams();
void forget_stream(Stream& stream);

// For the leader's write. If that is being held, its bytes are taken in now. Returns whether it may
// go on: the follower has written the same, or it is not held.
bool is_matched_beforehand(Call& call, Record& record);

// These take in a whole record of the leader's.
void absorb_write(Call& call, const Record& record);
void absorb_read(const Record& record);

// Takes in that part of a follower's write. Returns false if it cannot be read.
bool add_own_output(Call& call, Stream& stream, Range part);
// Serves a follower's read from what is there.
long give_input(Call& call, Stream& stream);

// There will be no more output before something that depends on it. Diverges if any is unmatched.
void settle_output(Call& call, Stream& stream);

}  // namespace variants
