#include "variants/descriptors/table.h"

#include <fcntl.h>
#include <linux/close_range.h>
#include <netinet/in.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include <algorithm>
#include <climits>

#include "interpose/traps.h"
#include "variants/descriptors/peer_name.h"
#include "variants/descriptors/rules.h"
#include "variants/engine/buffers.h"
#include "variants/engine/exchange.h"
#include "variants/order/lookahead.h"

namespace variants {
namespace {

using State = Descriptor::State;

// Inherited descriptors are looked for below this number.
constexpr int kInheritedEnd = 1024;

constinit std::array<Descriptor, 128 * 1024> table{};
constinit int table_end = 0;
constinit Descriptor dummy;
// All reserved numbers have been between these, which spares most calls a look at the table.
constinit int first_reserved = INT32_MAX;
constinit int last_reserved = -1;

bool in_reserved_range(int descriptor) {
  return settings().has_other_builds && descriptor >= kReservedStart && descriptor < kReservedEnd;
}

// Whether the variant's own table of descriptors has something at that number.
bool is_real(const Replica& replica, State state) {
  return state == State::kPrivate || (state == State::kShared && replica.leads());
}

void find_rules(Descriptor& entry, const StreamName& stream) {
  entry.rules_generation = update_rules();
  entry.policy_rule = find_policy(stream);
  entry.substitutions = find_substitutions(stream);
}

// Sets the name, and finds the rules that go by it.
[[gnu::noinline]] void give_name(Descriptor& entry, int descriptor, std::string_view name,
                                 bool is_peer) {
  *std::ranges::copy(interpose::first(name, entry.name.size() - 1), entry.name.begin()).out = '\0';
  entry.is_peer = is_peer;
  find_rules(entry, {descriptor, name, is_peer});
}

[[gnu::noinline]] Descriptor& adopt(const Replica& replica, int descriptor) {
  if (replica.follows()) release(replica, descriptor);
  Descriptor& fresh = descriptor_at(replica, descriptor) = {.state = State::kShared};
  fresh.since = Lookahead::of(replica).last_matched;
  give_name(fresh, descriptor, {}, false);
  return fresh;
}

[[gnu::noinline]] void note_closed(const Replica& replica, int descriptor) {
  const bool was_reserved = descriptor_at(replica, descriptor).state == State::kReserved;
  if (replica.follows()) return release(replica, descriptor);
  descriptor_at(replica, descriptor) = {};
  if (was_reserved || in_reserved_range(descriptor)) reserve_number(replica, descriptor);
}

void note_copy(const Replica& replica, int from, int to) {
  if (from == to) return;
  Descriptor copy = ruled_descriptor(replica, from);
  Descriptor& target = adopt(replica, to);
  copy.state = target.state;
  copy.since = target.since;
  copy.watch = {};
  copy.notification = {};
  // A rule that goes by number is about that number only.
  if (target.policy_rule != 0) copy.policy_rule = target.policy_rule;
  copy.substitutions |= target.substitutions;
  target = copy;
}

bool makes_datagram_sockets(const Call& call) {
  constexpr int kTypeBits = 0xf;
  const auto type = call.description.index_of(Meaning::kSocketType);
  return type && (call.integer(*type) & kTypeBits) != SOCK_STREAM;
}

void note_made(const Call& call, int descriptor) {
  Descriptor& file = adopt(call.replica, descriptor);
  file.made_by = call.number;
  file.datagrams = makes_datagram_sockets(call);
  if (call.description.paths.bits == 0) return;
  file.read_only = call.description.does(Action::kOpen) &&
                   syscalls::opens_for_reading(call.value_of(Meaning::kOpenFlags));
  std::array<char, PATH_MAX> path;
  const long size = interpose::copy_string(path, call.path());
  if (!failed(size)) give_name(file, descriptor, std::string_view(path.data(), size), false);
}

void note_watch(const Call& call) {
  const epoll_event event = load<epoll_event>(call.arguments[3]).value_or(epoll_event{});
  descriptor_at(call.replica, call.integer(2)).watch = {
      call.integer(1) == EPOLL_CTL_DEL ? 0 : call.integer(0) + 1, event.events, event.data.u64};
}

// If the program has not asked for the peer's address, the leader asks, so that rules can name it.
void note_accepted(Call& call, int descriptor) {
  sockaddr_in6 peer{};
  socklen_t size = sizeof peer;
  Address address = call.arguments[1];
  if (address != 0) {
    size = std::min(call.address_room[0], load<socklen_t>(call.arguments[2]).value_or(0));
  } else {
    if (call.records()) sys(SYS_getpeername, descriptor, &peer, &size);
    share(call, peer);
    address = address_of(&peer);
    size = sizeof peer;
  }
  if (call.leads() && !settings().tracks_descriptors()) return;
  const bool datagrams = descriptor_at(call.replica, call.integer(0)).datagrams;
  Descriptor& connection = adopt(call.replica, descriptor);
  connection.datagrams = datagrams;
  connection.made_by = call.number;
  const OwnMemory own(&peer, sizeof peer);
  give_name(connection, descriptor, out_of_line<peer_name>(address, size).view(), true);
}

}  // namespace

Descriptor& descriptor_at(const Replica& replica, int descriptor) {
  const bool fits = static_cast<unsigned>(descriptor) < table.size();
  if (likely(fits) && likely(!replica.thread.process->borrows_memory)) {
    table_end = std::max(table_end, descriptor + 1);
    return table[descriptor];
  }
  dummy = fits ? table[descriptor] : Descriptor{};
  if (dummy.state == State::kAbsent && descriptor >= 0) dummy.state = State::kShared;
  return dummy;
}

Descriptor& ruled_descriptor(const Replica& replica, int descriptor) {
  Descriptor& entry = descriptor_at(replica, descriptor);
  if (unlikely(entry.rules_generation != update_rules()))
    find_rules(entry, {descriptor, entry.name.data(), entry.is_peer});
  return entry;
}

int descriptor_table_end() { return table_end; }

void note_inherited_descriptors(Call& call, const interpose::ExecTarget& loading) {
  const Replica& replica = call.replica;
  const auto is_open = [&](int number) {
    return !replica.hidden().contains(number) && !failed(sys(SYS_fcntl, number, F_GETFD));
  };
  std::bitset<kInheritedEnd> inherited;
  for (int number = 0; replica.leads() && number < kInheritedEnd; ++number) {
    inherited[number] =
        number != loading.executable && number != loading.interpreter && is_open(number);
  }
  share(call, inherited);
  for (int number = 0; number < kInheritedEnd; ++number) {
    if (inherited[number]) {
      adopt(replica, number);
    } else if (in_reserved_range(number) && replica.is_crossbuild() && is_open(number)) {
      descriptor_at(replica, number).state = State::kPrivate;
    } else if (in_reserved_range(number)) {
      reserve_number(replica, number);
    }
  }
}

void note_descriptors(Call& call, long result) {
  const Replica& replica = call.replica;
  const Description& row = call.description;
  const int first = call.integer(0);
  if (row.does(Action::kClose)) {
    if (result != kNotStarted && descriptor_at(replica, first).state != State::kReserved)
      note_closed(replica, first);
  } else if (row.does(Action::kConnect)) {
    give_name(descriptor_at(replica, first), first,
              peer_name(call.arguments[1], call.amount(2)).view(), true);
  } else if (failed(result)) {
    return;
  } else if (row.does(Action::kDuplicate, Action::kDuplicateOnto)) {
    note_copy(replica, first, static_cast<int>(result));
  } else if (row.does(Action::kAccept)) {
    note_accepted(call, static_cast<int>(result));
  } else if (row.has(syscalls::kReturnsDescriptor)) {
    note_made(call, static_cast<int>(result));
  } else if (row.does(Action::kMakePair)) {
    for (const int end : pair_made_by(call)) note_made(call, end);
  } else if (receives_messages(row)) {
    for_each_passed_descriptor(call, result, [&](int received) { adopt(replica, received); });
  } else if (row.does(Action::kWatch)) {
    note_watch(call);
  } else if (row.does(Action::kCloseRange) && (call.integer(2) & CLOSE_RANGE_CLOEXEC) == 0) {
    for (std::uint64_t i = call.amount(0);
         i <= call.amount(1) && i < static_cast<unsigned>(table_end); ++i) {
      note_closed(replica, static_cast<int>(i));
    }
  }
}

void reserve_number(const Replica& replica, int descriptor) {
  if (!settings().has_other_builds) return;
  // Unlike dup3, this cannot take the number from another thread that has just got it.
  const long copy = sys(SYS_fcntl, replica.hidden()[Hidden::kImage], F_DUPFD_CLOEXEC, descriptor);
  if (copy == descriptor) {
    descriptor_at(replica, descriptor) = {.state = State::kReserved};
    first_reserved = std::min(first_reserved, descriptor);
    last_reserved = std::max(last_reserved, descriptor);
  } else if (!failed(copy)) {
    sys(SYS_close, copy);
  }
}

bool is_reserved_number(const Replica& replica, int descriptor) {
  return unlikely(descriptor >= first_reserved && descriptor <= last_reserved) &&
         out_of_line<descriptor_at>(replica, descriptor).state == State::kReserved;
}

long make_private(const Replica& replica, long descriptor) {
  if (failed(descriptor)) return descriptor;
  const ScopedDescriptor original(descriptor);
  const int flags = sys(SYS_fcntl, descriptor, F_GETFD) == FD_CLOEXEC ? O_CLOEXEC : 0;
  for (int number = kReservedStart; number < kReservedEnd; ++number) {
    Descriptor& place = descriptor_at(replica, number);
    if (place.state != State::kReserved) continue;
    place = {.state = State::kPrivate};
    return sys(SYS_dup3, descriptor, number, flags);
  }
  return -EMFILE;
}

void release(const Replica& replica, int descriptor) {
  Descriptor& old = descriptor_at(replica, descriptor);
  if (old.state == State::kReserved && in_reserved_range(descriptor)) return;
  if (is_real(replica, old.state) || old.state == State::kReserved || in_reserved_range(descriptor))
    sys(SYS_close, descriptor);
  old = {};
  if (in_reserved_range(descriptor)) reserve_number(replica, descriptor);
}

void carry_descriptors(Carrier& carrier, const Replica& replica) {
  const std::span all = carrier.carry_first(table, table_end);
  if (carrier.is_saving()) return;
  for (int number = 0; Descriptor & entry : all) {
    // What a promoted leader has opened for itself is no longer its secret.
    if (entry.state == State::kPrivate || entry.state == State::kExcused)
      entry.state = State::kShared;
    entry.since = 0;
    carrier.move(entry.watch.data);
    if (entry.state == State::kReserved) {
      entry = {};
      reserve_number(replica, number);
    }
    ++number;
  }
}

}  // namespace variants
