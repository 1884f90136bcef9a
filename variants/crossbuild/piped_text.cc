#include "variants/crossbuild/piped_text.h"

#include <algorithm>
#include <array>
#include <utility>

#include "variants/descriptors/kinds.h"
#include "variants/descriptors/table.h"
#include "variants/order/turn.h"
#include "variants/protocol/comparison.h"
#include "variants/protocol/hash.h"

namespace variants {
namespace {

using PipedText = protocol::PipedTexts::Text;

protocol::PipedTexts& table() { return the_variant.arena().header(the_variant.id()).piped_texts; }

std::uint64_t digest_of(std::string_view text) { return protocol::Hash().add(text).value(); }

// Only such a text is worth waiting for.
bool may_name_version(std::string_view text) {
  const auto is_digit = [](char byte) { return byte >= '0' && byte <= '9'; };
  for (std::size_t at = 1; at + 1 < text.size(); ++at) {
    if (text[at] == '.' && is_digit(text[at - 1]) && is_digit(text[at + 1]))
      return protocol::is_text(text);
  }
  return false;
}

const PipedText* find_text(std::uint64_t digest) {
  const auto* found = std::ranges::find_if(
      table().texts, [digest](const PipedText& text) { return text.leaders_digest == digest; });
  return found != table().texts.end() ? found : nullptr;
}

// Whether another of the variant's processes has yet to read what the leader has published.
bool is_another_process_behind(const Replica& replica) {
  const protocol::Arena& arena = the_variant.arena();
  for (std::uint32_t slot = 0; slot < arena.slots_used(); ++slot) {
    const protocol::VariantSlot& thread = arena.slot(the_variant.id(), slot);
    const protocol::RingSlot& ring =
        arena.ring(thread.is_replayed ? arena.geometry().replay_ring(slot) : slot);
    if (thread.real_pid != replica.counters().real_pid && !thread.done &&
        thread.cursor.position < ring.head.published())
      return true;
  }
  return false;
}

// The writer is one of the variant's other processes, and may be behind. It also takes a moment
// from reading the leader's write to noting its own text. That moment is granted only at the start
// of a pipe, where a program asks another for its version, so that a piped log holds nothing up.
const PipedText* await_text(const Replica& replica, std::uint64_t digest, bool is_at_start) {
  // The others could not run while this one has the turn that they share.
  if (turn_state(replica).held == protocol::Domain::kRun) return find_text(digest);
  const Nanoseconds moment = is_at_start ? 100 * kMillisecond : 0;
  const Nanoseconds start = ringbuf::monotonic_now();
  const Nanoseconds latest = start + (is_at_start ? 2 * kSecond : 10 * kMillisecond);
  for (Nanoseconds now = start, deadline = start + moment; find_text(digest) == nullptr;
       now = ringbuf::monotonic_now()) {
    if (is_another_process_behind(replica)) deadline = now + moment + 1;
    if (now >= std::min(deadline, latest)) break;
    const std::uint32_t never = 0;
    ringbuf::futex_wait(&never, never, 200 * kMicrosecond);
  }
  return find_text(digest);
}

}  // namespace

void note_piped_text(std::string_view leaders, std::string_view own) {
  if (own.empty() || own.size() > sizeof PipedText::own || !may_name_version(leaders)) return;
  const std::uint64_t digest = digest_of(leaders);
  if (const PipedText* known = find_text(digest);
      known != nullptr && std::string_view(known->own.data(), known->size) == own)
    return;
  PipedText& text = table().texts[table().count++ % table().texts.size()];
  text.leaders_digest = 0;
  text.size = std::ranges::copy(own, text.own.begin()).out - text.own.begin();
  text.leaders_digest = digest;
}

long take_piped_text(const Call& call, long result) {
  decltype(PipedText::own) storage;
  if (result <= 0 || result > std::ssize(storage) ||
      !call.description.arguments[1].is(syscalls::Kind::kOutResult) ||
      kind_of(call.replica, call.integer(0)) != DescriptorInfo::Kind::kPipe ||
      !copy_from_program(storage.data(), call.arguments[1], result))
    return result;
  const std::string_view leaders(storage.data(), result);
  if (!may_name_version(leaders)) return result;
  const bool is_at_start =
      std::cmp_equal(descriptor_at(call.replica, call.integer(0)).offset, result);
  const PipedText* text = await_text(call.replica, digest_of(leaders), is_at_start);
  if (text == nullptr || text->size > std::min(call.amount(2), storage.size())) return result;
  copy_to_program(call.arguments[1], text->own.data(), text->size);
  return text->size;
}

}  // namespace variants
