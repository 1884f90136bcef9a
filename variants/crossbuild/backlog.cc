#include "variants/crossbuild/backlog.h"

#include "variants/crossbuild/call_classes.h"
#include "variants/crossbuild/search.h"
#include "variants/lockstep/agreement.h"
#include "variants/order/lookahead.h"

namespace variants {
namespace {

MVX_PER_THREAD PerThread<Backlog> backlogs;

}  // namespace

Backlog& Backlog::of(const Replica& replica) { return backlogs.of(replica); }

std::string_view Record::path(std::size_t index) const {
  const Description& description = description_of(entry);
  if (description.arguments[index].kind != syscalls::Kind::kPath || entry.arguments[index] == 0)
    return {};
  // In each call, what comes before a path is registers or other strings, of one frame each.
  int before = 0;
  for (const std::size_t i : description.in_memory)
    before += i < index && entry.arguments[i] != 0 ? 1 : 0;
  std::string_view found;
  for_each<frames::Input>(Part::kHead, [&](std::span<const std::byte> bytes) {
    if (before-- == 0 && !bytes.empty())
      found = {reinterpret_cast<const char*>(bytes.data()), bytes.size() - 1};
  });
  return found;
}

void Backlog::copy(Place place, const Frame& frame) {
  bytes_.append(frame.footprint());
  at(place).size += frame.footprint().size();
}

bool Backlog::reach(Replica& replica, Place place) {
  if (place != end()) return true;
  signals_are_due = signals_are_due || next_is<frames::Signal>(replica);
  if (signals_are_due) return false;

  const Frame& first = next_frame(replica);
  const bool is_call = first.is<frames::Entry>();
  *reinterpret_cast<Record*>(bytes_.extend(sizeof(Record))) = {
      .entry = is_call ? first.as<frames::Entry>() : protocol::kNoCall,
      .sequence = Lookahead::of(replica).reach_record(),
      .size = 0,
      .result = 0,
      .detail = is_call ? first.detail : std::uint16_t{0},
      .is_offered = false,
      .is_waived = false,
      .whole = false,
      .taken = false};
  if (is_call) replica.reader.begin_record(at(place).entry);
  for (bool announced = !is_call; !announced; replica.reader.pop()) {
    announced = next_is<frames::Announced>(replica);
    copy(place, next_frame(replica));
  }
  return true;
}

Record& Backlog::complete(Replica& replica, Place place) {
  if (at(place).whole) return at(place);
  if (at(place).is_held()) agree(replica);
  const bool is_wanted = class_of(at(place)) != CallClass::kOwn;
  for (; !next_is<frames::End, frames::Signal>(replica); replica.reader.pop()) {
    if (next_is<frames::Result>(replica))
      at(place).result = next_frame(replica).as<frames::Result>();
    if (is_wanted) copy(place, next_frame(replica));
  }
  signals_are_due = next_is<frames::Signal>(replica);
  if (!signals_are_due && pop_end(replica)) Lookahead::of(replica).change_turn(replica);
  copy(place, protocol::kPlainEnd);
  at(place).whole = true;
  return at(place);
}

void Backlog::tidy() {
  while (!bytes_.empty() && at(0).taken && at(0).whole) bytes_.drop_front(after(0));
}

}  // namespace variants
