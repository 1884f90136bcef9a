#include "variants/holdings.h"

#include <fcntl.h>
#include <linux/close_range.h>
#include <netinet/in.h>
#include <sys/epoll.h>

#include <algorithm>

#include "variants/arguments.h"
#include "variants/builds/call_classes.h"
#include "variants/builds/peer_name.h"
#include "variants/builds/rule_book.h"
#include "variants/exchange.h"

namespace variants {
namespace {

using interpose::load;
using State = Holding::State;

// Inherited descriptors are looked for below this number.
constexpr int kInheritedEnd = 1024;

constinit std::array<Holding, 128 * 1024> table{};
constinit int table_end = 0;
constinit Holding dummy;
// All plugs have been between these, which spares most calls a look at the table.
constinit int first_plug = INT32_MAX;
constinit int last_plug = -1;

bool in_band(int descriptor) {
  return the_variant.run().mixed && descriptor >= kBandStart && descriptor < kBandEnd;
}

// Whether the variant's own table of descriptors has something at that number.
bool is_real(const Replica& replica, State state) {
  return state == State::kPrivate || (state == State::kShared && replica.leads());
}

[[gnu::noinline]] Holding& adopt(const Replica& replica, int descriptor) {
  if (replica.follows()) release(replica, descriptor);
  Holding& fresh = holding(replica, descriptor) = {.state = State::kShared};
  fresh.since = replica.backlog.last_taken;
  give_name(fresh, descriptor, {}, false);
  return fresh;
}

[[gnu::noinline]] void note_closed(const Replica& replica, int descriptor) {
  const bool was_reserved = holding(replica, descriptor).state == State::kPlugged;
  if (replica.follows()) return release(replica, descriptor);
  holding(replica, descriptor) = {};
  if (was_reserved || in_band(descriptor)) plug(replica, descriptor);
}

void note_copy(const Replica& replica, int from, int to) {
  if (from == to) return;
  Holding copy = holding(replica, from);
  Holding& target = adopt(replica, to);
  copy.state = target.state;
  copy.since = target.since;
  copy.watch = {};
  copy.notification = {};
  // A rule that goes by number is about that number only.
  if (target.policy_rule != 0) copy.policy_rule = target.policy_rule;
  copy.substitutions |= target.substitutions;
  target = copy;
}

void note_opened(const Call& call, int descriptor) {
  Holding& file = adopt(call.replica, descriptor);
  file.made_by = call.number;
  if (call.description.paths.bits == 0) return;
  file.read_only = call.number == SYS_openat && opens_for_reading(call.integer(2));
  std::array<char, PATH_MAX> path;
  const long size = interpose::copy_string(path, call.arguments[*call.description.paths]);
  if (!failed(size)) give_name(file, descriptor, std::string_view(path.data(), size), false);
}

[[gnu::noinline]] void note_received(const Replica& replica, Address header) {
  for_each_control_message(
      load<msghdr>(header).value_or(msghdr{}), [&](Address start, const auto& part) {
        if (part.level != SOL_SOCKET || part.type != SCM_RIGHTS) return;
        for (std::size_t at = sizeof part; at < part.length; at += sizeof(int)) {
          adopt(replica, load<int>(start + at).value_or(-1));
        }
      });
}

void note_watch(const Call& call) {
  const epoll_event event = load<epoll_event>(call.arguments[3]).value_or(epoll_event{});
  holding(call.replica, call.integer(2)).watch = {
      call.integer(1) == EPOLL_CTL_DEL ? 0 : call.integer(0) + 1, event.events, event.data.u64};
}

// Where the program has not asked who its peer is, the leader does.
void note_accepted(Call& call, int descriptor) {
  sockaddr_in6 peer{};
  socklen_t size = sizeof peer;
  Address address = call.arguments[1];
  if (address != 0) {
    size = std::min(call.address_room[0], load<socklen_t>(call.arguments[2]).value_or(0));
  } else {
    if (call.replica.records()) sys(SYS_getpeername, descriptor, &peer, &size);
    share(call, peer);
    address = interpose::address_of(&peer);
    size = sizeof peer;
  }
  if (call.replica.leads() && !the_variant.run().keeps_books) return;
  const bool datagrams = holding(call.replica, call.integer(0)).datagrams;
  Holding& connection = adopt(call.replica, descriptor);
  connection.datagrams = datagrams;
  connection.made_by = call.number;
  give_name(connection, descriptor, apart<peer_name>(address, size).view(), true);
}

[[gnu::noinline]] void note_new_descriptor(Call& call, int descriptor) {
  switch (call.number) {
    case SYS_dup:
    case SYS_dup2:
    case SYS_dup3:
    case SYS_fcntl:
      return note_copy(call.replica, call.integer(0), descriptor);
    case SYS_socket:
      note_opened(call, descriptor);
      holding(call.replica, descriptor).datagrams = (call.integer(1) & 0xf) != SOCK_STREAM;
      return;
    case SYS_accept:
    case SYS_accept4:
      return note_accepted(call, descriptor);
    default:
      return note_opened(call, descriptor);
  }
}

}  // namespace

Holding& holding(const Replica& replica, int descriptor) {
  const bool fits = static_cast<unsigned>(descriptor) < table.size();
  if (mostly(fits) && mostly(!replica.thread.process->borrows_memory)) {
    table_end = std::max(table_end, descriptor + 1);
    return table[descriptor];
  }
  dummy = fits ? table[descriptor] : Holding{};
  if (dummy.state == State::kAbsent && descriptor >= 0) dummy.state = State::kShared;
  return dummy;
}

int holdings_end() { return table_end; }

void open_books(Call& call, const interpose::ExecTarget& loading) {
  const Replica& replica = call.replica;
  const auto is_open = [&](int number) {
    return !replica.thread.process->hidden.contains(number) &&
           !failed(sys(SYS_fcntl, number, F_GETFD));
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
    } else if (in_band(number) && replica.loose() && is_open(number)) {
      holding(replica, number).state = State::kPrivate;
    } else if (in_band(number)) {
      plug(replica, number);
    }
  }
}

void note_descriptors(Call& call, long result) {
  const Replica& replica = call.replica;
  if (call.number == SYS_close && result != interpose::kNotStarted) {
    if (holding(replica, call.integer(0)).state != State::kPlugged)
      note_closed(replica, call.integer(0));
  } else if (call.number == SYS_connect) {
    give_name(holding(replica, call.integer(0)), call.integer(0),
              apart<peer_name>(call.arguments[1], call.amount(2)).view(), true);
  } else if (failed(result)) {
    return;
  } else if (call.description.has(syscalls::kReturnsDescriptor)) {
    note_new_descriptor(call, static_cast<int>(result));
  } else if (const Address pair = pair_made_by(call); pair != 0) {
    for (const int end : load<std::array<int, 2>>(pair).value_or(std::array{-1, -1})) {
      Holding& made = adopt(replica, end);
      made.made_by = call.number;
      made.datagrams = call.number == SYS_socketpair && (call.integer(1) & 0xf) != SOCK_STREAM;
    }
  } else if (call.number == SYS_recvmsg || call.number == SYS_recvmmsg) {
    for (long i = 0; i < (call.number == SYS_recvmsg ? 1 : result); ++i)
      note_received(replica, call.arguments[1] + i * sizeof(mmsghdr));
  } else if (call.number == SYS_epoll_ctl) {
    note_watch(call);
  } else if (call.number == SYS_close_range && (call.integer(2) & CLOSE_RANGE_CLOEXEC) == 0) {
    for (std::uint64_t i = call.amount(0);
         i <= call.amount(1) && i < static_cast<unsigned>(table_end); ++i) {
      note_closed(replica, static_cast<int>(i));
    }
  }
}

void note_names(Call& call, long result) {
  if (call.replica.follows()
          ? call.number != SYS_epoll_ctl
          : (seldom(call.number == SYS_accept) || seldom(call.number == SYS_accept4)) &&
                call.replica.records())
    note_descriptors(call, result);
}

void plug(const Replica& replica, int descriptor) {
  if (!the_variant.run().mixed) return;
  // Unlike dup3, this cannot take the number from another thread that has just got it.
  const long copy = sys(SYS_fcntl, replica.thread.process->hidden[interpose::Hidden::kImage],
                        F_DUPFD_CLOEXEC, descriptor);
  if (copy == descriptor) {
    holding(replica, descriptor) = {.state = State::kPlugged};
    first_plug = std::min(first_plug, descriptor);
    last_plug = std::max(last_plug, descriptor);
  } else if (!failed(copy)) {
    sys(SYS_close, copy);
  }
}

bool is_plugged(const Replica& replica, int descriptor) {
  return seldom(both(descriptor >= first_plug, descriptor <= last_plug)) &&
         holding(replica, descriptor).state == State::kPlugged;
}

long make_private(const Replica& replica, long descriptor) {
  if (failed(descriptor)) return descriptor;
  const interpose::ScopedDescriptor original(descriptor);
  const int flags = sys(SYS_fcntl, descriptor, F_GETFD) == FD_CLOEXEC ? O_CLOEXEC : 0;
  for (int number = kBandStart; number < kBandEnd; ++number) {
    Holding& place = holding(replica, number);
    if (place.state != State::kPlugged) continue;
    place = {.state = State::kPrivate};
    return sys(SYS_dup3, descriptor, number, flags);
  }
  return -EMFILE;
}

void release(const Replica& replica, int descriptor) {
  Holding& old = holding(replica, descriptor);
  if (old.state == State::kPlugged && in_band(descriptor)) return;
  if (is_real(replica, old.state) || old.state == State::kPlugged || in_band(descriptor))
    sys(SYS_close, descriptor);
  old = {};
  if (in_band(descriptor)) plug(replica, descriptor);
}

void look_up_rules_anew(const Replica& replica) {
  for (int number = 0; number < table_end; ++number) {
    Holding& held = holding(replica, number);
    const auto name = held.name;
    give_name(held, number, name.data(), held.is_peer);
  }
}

[[gnu::noinline]] void give_name(Holding& holding, int descriptor, std::string_view name,
                                 bool is_peer) {
  *std::ranges::copy(interpose::first(name, holding.name.size() - 1), holding.name.begin()).out =
      '\0';
  holding.is_peer = is_peer;
  holding.policy_rule = find_policy({descriptor, name, is_peer});
  holding.substitutions = find_substitutions({descriptor, name, is_peer});
}

}  // namespace variants
