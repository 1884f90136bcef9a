// What one build has sent or been sent on a descriptor, and the other not yet. Output is compared
// as a stream of bytes however each build cuts it, and input is cut as the follower asks for it.
#pragma once

#include <optional>
#include <span>

#include "variants/crossbuild/backlog.h"
#include "variants/crossbuild/output_pair.h"
#include "variants/engine/call.h"
#include "variants/state/buffer.h"

namespace variants {

struct Stream {
  OutputPair output;
  protocol::Entry last_write{};
  bool is_write_held = false;
  std::size_t unsent = 0;  // Of the last write, though they have been matched beforehand.
  // Set if the leader's last write took less than it was offered: to its error, or else 0.
  std::optional<long> shortfall;
  unsigned waits_since_output = 0;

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

// There will be no more output before something that depends on it.
void settle_output(Call& call, Stream& stream);
// For each wait for events. Lines that only one build has written would stay pending, and bar a
// promotion without ever being listed. So `--on-divergence continue` stops expecting the other's.
void age_output(Call& call, Stream& stream);

}  // namespace variants
