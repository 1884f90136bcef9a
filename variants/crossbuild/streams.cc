#include "variants/crossbuild/streams.h"

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>

#include "variants/crossbuild/call_classes.h"
#include "variants/descriptors/rules.h"
#include "variants/descriptors/table.h"
#include "variants/memory/mirrors.h"
#include "variants/state/channel.h"

namespace variants {
namespace {

using interpose::after;
using interpose::first;
using protocol::Pattern;
using Verdict = Pattern::Match::Verdict;

constexpr std::size_t kHistory = 256;
// One build may hold back this much more than the other.
constexpr std::size_t kMostPending = 256 * kMiB;
// With more than this, one that has nothing pending is reused, and loses its history.
constexpr std::size_t kIdleKept = 16;

constinit std::array<Stream, 2048> streams{};
constinit std::size_t stream_count = 0;
constinit std::size_t reuse_count = 0;

bool is_idle(const Stream& stream) {
  return !stream.has_output() && stream.input.empty() && !stream.input_end && !stream.shortfall;
}

Stream& spare_stream() {
  for (std::size_t i = 0; stream_count >= kIdleKept && i < stream_count; ++i) {
    if (Stream& stream = streams[reuse_count++ % stream_count]; is_idle(stream)) return stream;
  }
  if (stream_count == streams.size()) fail("the builds are out of step on too many descriptors");
  return streams[stream_count++];
}

Descriptor& descriptor_of(const Call& call, const Stream& stream) {
  return descriptor_at(call.replica, stream.descriptor_plus_one - 1);
}

void warn_of_difference(const Call& call, Descriptor& file, const Rule& rule) {
  if (!rule.warns || file.is_peer || file.name[0] == '\0' ||
      interpose::begins(file.name.data(), "/dev/") || std::exchange(file.differs, true)) {
    return;
  }
  send(call.replica, make_message(call.replica, Topic::kWarning, file.name.data()));
}

void advance(Stream& stream, std::size_t leaders, std::size_t ours) {
  stream.ours.drop_front(ours);
  stream.history += leaders;
  stream.offset += leaders;
}

[[noreturn]] void report_difference(Call& call, Stream& stream) {
  const int descriptor = stream.descriptor_plus_one - 1;
  Call write = class_of(call) == CallClass::kWrite && call.integer(0) == descriptor
                   ? call
                   : Call(call.replica, SYS_write,
                          {static_cast<std::uint64_t>(descriptor), 0, stream.ours.size()});
  write.leaders = stream.last_write.number != 0 ? stream.last_write
                                                : protocol::Entry{SYS_write, {write.arguments[0]}};

  write.leaders_detail = stream.is_write_held ? protocol::kHeld : 0;
  write.has_reached_inputs = true;
  Buffer own;
  own.append({stream.leaders.data(), stream.history});
  own.append({stream.ours.data(), stream.ours.size()});
  const MemoryDifference memory{{stream.leaders.data(), stream.leaders.size()},
                                {address_of(own.data()), address_of(own.data()) + own.size()},
                                stream.offset - stream.history,
                                stream.history};
  diverge(write, {.kind = DivergenceKind::kData, .argument = 1, .memory = &memory});
}

std::uint16_t open_end(const Pattern& pattern) {
  const std::uint16_t last = pattern.size != 0 ? pattern.tokens[pattern.size - 1] : 0;
  return last >= Pattern::kDigits ? last : 0;
}

void extend_match(const Call& call, Buffer& bytes, std::uint16_t& wildcard) {
  if (wildcard == 0 || bytes.empty()) return;
  const std::size_t size = Pattern{1, {wildcard}}.match_start(bytes.text()).size;
  if (size < bytes.size()) wildcard = 0;
  bytes.drop_front(size);
  call.replica.counters().bytes_ignored.add(size);
}

// Tries a rule at a difference, with its match starting `back` bytes earlier.
Verdict substitute(Call& call, Stream& stream, const Rule& rule, std::size_t back) {
  const bool swapped = roles_are_swapped();
  const Pattern& theirs = swapped ? rule.followers : rule.leaders;
  const Pattern& ours = swapped ? rule.leaders : rule.followers;
  const std::string_view leaders = after(stream.leaders.text(), stream.history - back);
  const Pattern::Match in_leader = theirs.match_start(leaders);
  if (in_leader.verdict == Verdict::kNo) return Verdict::kNo;

  static constinit Buffer own;
  own.clear();
  own.append(std::as_bytes(std::span(first(leaders, back))));
  own.append(std::as_bytes(std::span(first(stream.ours.text(), Pattern::kLongestMatch))));
  const Pattern::Match in_follower = ours.match_start(own.text());
  if (in_follower.verdict == Verdict::kNo) return Verdict::kNo;
  if (in_leader.verdict != Verdict::kYes || in_follower.verdict != Verdict::kYes)
    return Verdict::kNeedsMore;
  const std::size_t longer = std::max(in_leader.size, in_follower.size);
  if (longer <= back) return Verdict::kNo;

  // Bytes that agreed by chance may lie beyond the shorter match, and are then compared anew.
  const std::size_t again = back - std::min(back, in_follower.size);
  if (again != 0) {
    stream.ours.extend(again);
    __builtin_memmove(stream.ours.data() + again, stream.ours.data(), stream.ours.size() - again);
    __builtin_memcpy(stream.ours.data(), own.data() + in_follower.size, again);
  }
  stream.history -= back;
  stream.offset -= back;
  advance(stream, in_leader.size, in_follower.size + again - back);
  // The bytes before this point differ between the builds, so no later match may start in them.
  stream.leaders.drop_front(std::exchange(stream.history, 0));
  stream.leaders_wildcard = open_end(theirs);
  stream.our_wildcard = open_end(ours);
  count_hit(rule);
  call.replica.counters().bytes_ignored.add(longer - back);
  warn_of_difference(call, descriptor_of(call, stream), rule);
  return Verdict::kYes;
}

Verdict cover_difference(Call& call, Stream& stream) {
  const auto& usable = descriptor_of(call, stream).substitutions;
  Verdict verdict = Verdict::kNo;
  for (std::size_t back = 0; usable.any() && back <= std::min(stream.history, kHistory); ++back) {
    for (std::size_t i = 0; i < the_variant.run().rules.count; ++i) {
      const Verdict found =
          usable[i] ? substitute(call, stream, *rule_numbered(i + 1), back) : Verdict::kNo;
      if (found == Verdict::kYes) return found;
      if (found == Verdict::kNeedsMore) verdict = found;
    }
  }
  return verdict;
}

const Rule* ignoring_rule(const Descriptor& file) {
  return policy_numbered(file.policy_rule) == protocol::Policy::kIgnore
             ? rule_numbered(file.policy_rule)
             : nullptr;
}

void drop_output(Stream& stream) {
  stream.leaders.clear();
  stream.ours.clear();
  stream.history = 0;
}

// No substitution covers the difference. That is a divergence, unless a rule ignores the stream, in
// which case the user is only warned.
void give_up(Call& call, Stream& stream) {
  Descriptor& file = descriptor_of(call, stream);
  const Rule* rule = ignoring_rule(file);
  if (rule == nullptr) report_difference(call, stream);
  warn_of_difference(call, file, *rule);
  file.differs = true;
  drop_output(stream);
}

void reconcile(Call& call, Stream& stream) {
  const Descriptor& file = descriptor_of(call, stream);
  const bool ignored = ignoring_rule(file) != nullptr;
  if (ignored && file.differs) return drop_output(stream);
  for (;;) {
    extend_match(call, stream.leaders, stream.leaders_wildcard);
    extend_match(call, stream.ours, stream.our_wildcard);
    const std::size_t both = std::min(stream.leaders.size() - stream.history, stream.ours.size());
    const std::size_t same = mvx_common_prefix(address_of(stream.leaders.data() + stream.history),
                                               address_of(stream.ours.data()), both);
    advance(stream, same, same);
    if (!ignored) call.replica.counters().bytes_compared.add(same);
    if (same == both) break;
    const Verdict verdict = cover_difference(call, stream);
    if (verdict == Verdict::kNo) return give_up(call, stream);
    if (verdict == Verdict::kNeedsMore) break;
  }
  if (stream.history > kHistory)
    stream.leaders.drop_front(std::exchange(stream.history, kHistory) - kHistory);
  if (std::max(stream.leaders.size(), stream.ours.size()) > kMostPending) give_up(call, stream);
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
  drop_output(stream);
  stream.input.clear();
  stream = {.leaders = stream.leaders,
            .ours = stream.ours,
            .shortfall = {},
            .input = stream.input,
            .input_end = {}};
}

bool is_matched_beforehand(Call& call, Record& record) {
  if (!record.is_held()) return true;
  Stream& stream = stream_of(record.integer(0));
  if (!std::exchange(record.is_offered, true)) {
    stream.last_write = record.entry;
    stream.is_write_held = true;
    record.for_each<frames::Input>(Record::Part::kHead, [&](std::span<const std::byte> bytes) {
      stream.leaders.append(bytes);
    });
    reconcile(call, stream);
  }
  return stream.leaders.size() == stream.history ||
         ignoring_rule(descriptor_of(call, stream)) != nullptr;
}

void absorb_write(Call& call, const Record& record) {
  const bool was_interrupted = record.result == kRestart || record.result == kNotStarted;
  if (was_interrupted && !record.is_offered) return;
  Stream& stream = stream_of(record.integer(0));
  stream.last_write = record.entry;
  stream.is_write_held = false;
  const auto sent = static_cast<std::size_t>(std::max(record.result, 0L));
  Buffer copy;
  Buffer& bytes = record.is_offered ? copy : stream.leaders;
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
  reconcile(call, stream);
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
  bool readable = true;
  for_each_data_segment(call, part, [&](Address address, std::size_t size) {
    readable = readable && copy_from_program(stream.ours.extend(size), address, size);
  });
  if (ignoring_rule(descriptor_of(call, stream)) != nullptr)
    call.replica.counters().bytes_ignored.add(part.size());
  if (readable) reconcile(call, stream);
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
  while (stream.has_output() && cover_difference(call, stream) == Verdict::kYes)
    reconcile(call, stream);
  if (stream.has_output()) give_up(call, stream);
}

}  // namespace variants
