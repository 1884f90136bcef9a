#include "variants/crossbuild/streams.h"

#include <algorithm>
#include <array>
#include <utility>

#include "variants/descriptors/rules.h"
#include "variants/descriptors/table.h"
#include "variants/memory/mirrors.h"

namespace variants {
namespace {

// With more than this, one that has nothing pending is reused, and loses its history.
constexpr std::size_t kIdleKept = 16;

constinit std::array<Stream, 2048> streams{};
constinit std::size_t stream_count = 0;
constinit std::size_t reuse_count = 0;

bool is_idle(const Stream& stream) {
  return !stream.output.is_pending() && stream.input.empty() && !stream.input_end &&
         !stream.shortfall;
}

Stream& spare_stream() {
  for (std::size_t i = 0; stream_count >= kIdleKept && i < stream_count; ++i) {
    if (Stream& stream = streams[reuse_count++ % stream_count]; is_idle(stream)) return stream;
  }
  if (stream_count == streams.size()) fail("the builds are out of step on too many descriptors");
  return streams[stream_count++];
}

OutputPair::Target target_of(const Stream& stream) {
  return {stream.descriptor_plus_one - 1, stream.last_write, stream.is_write_held};
}

bool is_ignored(const Call& call, const Stream& stream) {
  return policy_numbered(
             ruled_descriptor(call.replica, stream.descriptor_plus_one - 1).policy_rule) ==
         protocol::Policy::kIgnore;
}

}  // namespace

std::span<Stream> all_streams() { return std::span(streams).first(stream_count); }

Stream* find_stream(int descriptor) {
  const auto found = std::ranges::find(all_streams(), descriptor + 1, &Stream::descriptor_plus_one);
  return found != all_streams().end() && descriptor >= 0 ? &*found : nullptr;
}

Stream& stream_of(int descriptor) {
  if (Stream* found = find_stream(descriptor)) return *found;
  Stream& fresh = spare_stream();
  forget_stream(fresh);
  fresh.descriptor_plus_one = descriptor + 1;
  return fresh;
}

void forget_stream(Stream& stream) {
  stream.output.clear();
  stream.output.start_at(0);
  stream.input.clear();
  stream = {.output = stream.output, .shortfall = {}, .input = stream.input, .input_end = {}};
}

bool is_matched_beforehand(Call& call, Record& record) {
  if (!record.is_held()) return true;
  Stream& stream = stream_of(record.integer(0));
  if (!std::exchange(record.is_offered, true)) {
    stream.last_write = record.entry;
    stream.is_write_held = true;
    record.for_each<frames::Input>(Record::Part::kHead, [&](std::span<const std::byte> bytes) {
      stream.output.leaders().append(bytes);
    });
    stream.output.reconcile(call, target_of(stream));
  }
  return stream.output.leaders_pending() == 0 || is_ignored(call, stream);
}

void absorb_write(Call& call, const Record& record) {
  const bool was_interrupted = record.result == kRestart || record.result == kNotStarted;
  if (was_interrupted && !record.is_offered) return;
  Stream& stream = stream_of(record.integer(0));
  stream.waits_since_output = 0;
  stream.last_write = record.entry;
  stream.is_write_held = false;
  const auto sent = static_cast<std::size_t>(std::max(record.result, 0L));
  Buffer copy;
  Buffer& bytes = record.is_offered ? copy : stream.output.leaders();
  std::size_t left = sent;
  for (const Record::Part part : {Record::Part::kHead, Record::Part::kTail}) {
    record.for_each<frames::Input>(part, [&](std::span<const std::byte> piece) {
      bytes.append(piece.first(std::min(piece.size(), left)));
      left -= std::min(piece.size(), left);
    });
  }
  record.for_each<frames::Mirror>(Record::Part::kTail, [&](const protocol::MirrorChange& change) {
    repeat_write(call, change, {bytes.data() + bytes.size() - sent, sent});
  });
  copy.free();
  std::uint64_t offered = record.entry.arguments[2];
  record.for_each<frames::Output>(Record::Part::kHead, [&](std::span<const std::byte> total) {
    __builtin_memcpy(&offered, total.data(), sizeof offered);
  });
  stream.shortfall = sent < offered || failed(record.result)
                         ? std::optional(std::min(record.result, 0L))
                         : std::nullopt;
  stream.unsent = record.is_offered ? offered - sent : 0;
  stream.output.reconcile(call, target_of(stream));
}

void absorb_read(const Record& record) {
  if (record.result == kRestart || record.result == kNotStarted) return;
  Stream& stream = stream_of(record.integer(0));
  record.for_each<frames::Output>(
      Record::Part::kTail, [&](std::span<const std::byte> bytes) { stream.input.append(bytes); });
  stream.input_end = record.result <= 0 ? std::optional(record.result) : std::nullopt;
  stream.filled_buffer = record.result == static_cast<long>(record.entry.arguments[2]);
}

bool add_own_output(Call& call, Stream& stream, Range part) {
  stream.waits_since_output = 0;
  bool readable = true;
  for_each_data_segment(call, part, [&](Address address, std::size_t size) {
    readable = readable && stream.output.add_own(address, size);
  });
  if (is_ignored(call, stream)) call.replica.counters().bytes_ignored.add(part.size());
  if (readable) stream.output.reconcile(call, target_of(stream));
  return readable;
}

long give_input(Call& call, Stream& stream) {
  if (stream.input.empty()) return *std::exchange(stream.input_end, std::nullopt);
  const std::size_t count = std::min(size_of_data(call), stream.input.size());
  bool written = true;
  for_each_data_segment(call, {0, count}, [&](Address address, std::size_t size) {
    written &= copy_to_program(address, stream.input.data(), size);
    stream.input.drop_front(size);
  });
  return written ? static_cast<long>(count) : -EFAULT;
}

void settle_output(Call& call, Stream& stream) {
  if (stream.output.is_pending()) stream.output.settle(call, target_of(stream));
}

void age_output(Call& call, Stream& stream) {
  constexpr unsigned kMostWaits = 32;
  if (!settings().continues || ++stream.waits_since_output != kMostWaits) return;
  Buffer& surplus =
      stream.output.own_pending() != 0 ? stream.output.own() : stream.output.leaders();
  // A write that the peer has not taken whole is pending for a good reason.
  if (!stream.shortfall && stream.unsent == 0 && surplus.text().ends_with('\n'))
    settle_output(call, stream);
}

}  // namespace variants
