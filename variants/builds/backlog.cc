#include "variants/builds/backlog.h"

#include "variants/agreement.h"
#include "variants/builds/call_classes.h"
#include "variants/replica.h"

namespace variants {
namespace {

constexpr Frame kEnd{0, static_cast<std::uint16_t>(Tag::kEnd), 0};

// For all threads, since they share descriptors.
constinit std::uint64_t record_count = 0;

}  // namespace

std::uint64_t last_sequence() { return record_count; }

std::span<const std::byte> plain_end() { return std::as_bytes(std::span(&kEnd, 1)); }

std::string_view Record::path(std::size_t index) const {
  const syscalls::Description& description = description_of(entry);
  if (description.arguments[index].kind != syscalls::Kind::kPath || entry.arguments[index] == 0)
    return {};
  // In each call, what comes before a path is registers or other strings, of one frame each.
  int before = 0;
  for (const std::size_t i : description.in_memory)
    before += i < index && entry.arguments[i] != 0 ? 1 : 0;
  std::string_view found;
  for_each(Part::kHead, Tag::kInput, [&](std::span<const std::byte> bytes) {
    if (before-- == 0 && !bytes.empty())
      found = {reinterpret_cast<const char*>(bytes.data()), bytes.size() - 1};
  });
  return found;
}

void Backlog::copy(Place place, const Frame& frame) {
  const std::size_t size = ringbuf::Producer::footprint(frame.size);
  bytes_.append({reinterpret_cast<const std::byte*>(&frame), size});
  at(place).size += size;
}

bool Backlog::reach(Replica& replica, Place place) {
  if (place != end()) return true;
  signals_are_due = signals_are_due || replica.next_is(Tag::kSignal);
  if (signals_are_due) return false;

  const Frame& first = replica.next();
  const bool is_call = first.tag == static_cast<std::uint16_t>(Tag::kEntry);
  *reinterpret_cast<Record*>(bytes_.extend(sizeof(Record))) = {
      .entry = is_call ? body_of<protocol::Entry>(first) : protocol::kNoCall,
      .sequence = last_reached = ++record_count,
      .size = 0,
      .result = 0,
      .detail = is_call ? first.detail : std::uint16_t{0},
      .is_offered = false,
      .whole = false,
      .taken = false};
  if (is_call) replica.note_entry(at(place).entry);
  for (bool announced = !is_call; !announced; replica.pop()) {
    announced = replica.next_is(Tag::kAnnounced);
    copy(place, replica.next());
  }
  return true;
}

Record& Backlog::complete(Replica& replica, Place place) {
  if (at(place).whole) return at(place);
  if (at(place).is_held()) agree(replica);
  const bool is_wanted = class_of(at(place)) != CallClass::kOwn;
  for (; !replica.next_is(Tag::kEnd) && !replica.next_is(Tag::kSignal); replica.pop()) {
    if (replica.next_is(Tag::kResult)) at(place).result = body_of<long>(replica.next());
    if (is_wanted) copy(place, replica.next());
  }
  signals_are_due = replica.next_is(Tag::kSignal);
  if (!signals_are_due && replica.pop_end()) turns.add(replica, {.sequence = last_reached});
  copy(place, kEnd);
  at(place).whole = true;
  return at(place);
}

void Backlog::tidy() {
  while (!bytes_.empty() && at(0).taken && at(0).whole) bytes_.drop_front(after(0));
}

}  // namespace variants
