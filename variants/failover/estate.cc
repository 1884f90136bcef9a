#include "variants/failover/estate.h"

#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <span>
#include <string_view>
#include <utility>

#include "variants/descriptors/kinds.h"
#include "variants/descriptors/table.h"
#include "variants/engine/cookies.h"
#include "variants/engine/exchange.h"
#include "variants/failover/keeper.h"
#include "variants/failover/mappings.h"
#include "variants/failover/notifications.h"
#include "variants/failover/timers.h"
#include "variants/memory/backing.h"
#include "variants/memory/mirrors.h"
#include "variants/memory/write_watch.h"
#include "variants/state/buffer.h"
#include "variants/state/channel.h"
#include "variants/state/shared_memory.h"
#include "variants/state/virtual_pids.h"

namespace variants {
namespace {

using interpose::address_of;
using interpose::ScopedDescriptor;
using protocol::Estate;
using protocol::Heirloom;
using protocol::Topic;
using State = Holding::State;

struct CookiePair {
  std::uint64_t before;
  std::uint64_t after;
};

// An heir keeps these from kInherit until its first record.
constinit Buffer estate_file;
constinit Buffer cookie_pairs;

const Estate& estate() { return *reinterpret_cast<const Estate*>(estate_file.data()); }
std::span<const Estate::Watch> watches() {
  return {reinterpret_cast<const Estate::Watch*>(&estate() + 1), estate().watch_count};
}
std::span<const Estate::Lock> locks() {
  return {reinterpret_cast<const Estate::Lock*>(watches().data() + watches().size()),
          estate().lock_count};
}
std::span<const Heirloom> heirlooms() {
  return {reinterpret_cast<const Heirloom*>(locks().data() + locks().size()),
          estate().heirloom_count};
}

long require(long result, std::string_view failure) {
  if (failed(result)) interpose::fail(failure);
  return result;
}

// A follower has descriptors for its copies of files at the numbers that are free in it.
void close_copies(const Replica& replica) {
  forget_last_file();
  forget_fetched_mirrors();
  forget_own_copies(replica);
}

std::span<const int> unknown_to_heir(const Replica& replica) {
  const protocol::VariantSlot& heir =
      the_variant.arena().slot(the_variant.run().handover.heir, replica.process->slot);
  return std::span(heir.unknown)
      .first(std::min<std::size_t>(heir.unknown_count, heir.unknown.size()));
}

void move_descriptor(int from, int to, bool close_on_exec) {
  require(sys(SYS_dup3, from, to, close_on_exec ? O_CLOEXEC : 0),
          "it cannot have that many descriptors");
  sys(SYS_close, from);
}

// A copy of the same build has all that the leader has, but for one that a call in doubt has made.
bool is_wanted(const Replica& replica, Heirloom heirloom) {
  if (heirloom.kind == Heirloom::Kind::kReserved) return false;
  const bool knows_all = !replica.loose() && !the_variant.run().handover.after_crash;
  return knows_all || holding(replica, heirloom.number).state == State::kShared;
}

// The kernel has put them at the lowest free numbers, in order, so moving them in this order
// overwrites none.
void place_parcel(const Replica& replica, std::span<const Heirloom> parcel,
                  std::span<int> received) {
  for (std::size_t i = 0; i < parcel.size(); ++i) {
    if (!is_wanted(replica, parcel[i])) sys(SYS_close, std::exchange(received[i], -1));
  }
  const auto place = [&](std::size_t i) {
    move_descriptor(received[i], parcel[i].number, parcel[i].close_on_exec);
  };
  for (std::size_t i = 0; i < parcel.size(); ++i) {
    if (received[i] > parcel[i].number) place(i);
    if (received[i] == parcel[i].number)
      sys(SYS_fcntl, received[i], F_SETFD, parcel[i].close_on_exec ? FD_CLOEXEC : 0);
  }
  for (std::size_t i = parcel.size(); i-- > 0;) {
    if (received[i] >= 0 && received[i] < parcel[i].number) place(i);
  }
}

void take_descriptors(const Replica& replica) {
  interpose::HiddenDescriptors& hidden = replica.hidden();
  if (!heirlooms().empty() && hidden.crowded_by(heirlooms().back().number))
    hidden.make_room(heirlooms().back().number);
  for (const Heirloom heirloom : heirlooms()) {
    while (hidden.contains(heirloom.number))
      require(hidden.vacate(heirloom.number) ? 0 : -EMFILE, "it cannot have that many descriptors");
  }
  protocol::Message request = make_message(replica, Topic::kFetchParcel);
  for (std::span rest = heirlooms(); !rest.empty(); ++request.index) {
    std::array<int, protocol::kParcelSize> storage;
    const std::span received = std::span(storage).first(std::min(rest.size(), storage.size()));
    fetch_all(request, received);
    place_parcel(replica, rest.first(received.size()), received);
    rest = rest.subspan(received.size());
  }
}

void reserve_unknown_numbers(const Replica& replica) {
  protocol::VariantSlot& own = the_variant.arena().slot(the_variant.id(), replica.process->slot);
  own.unknown_count = 0;
  for (const Heirloom heirloom : heirlooms()) {
    if (is_wanted(replica, heirloom) || !settings().mixed) continue;
    if (holding(replica, heirloom.number).state != State::kPrivate) plug(replica, heirloom.number);
    if (heirloom.kind == Heirloom::Kind::kReserved) continue;
    if (own.unknown_count == own.unknown.size())
      interpose::fail("the leader has too many descriptors that it has not");
    own.unknown[own.unknown_count++] = heirloom.number;
  }
}

// The heir has the very sets, so what is spent stays spent and a set that processes share stays
// shared. Only the data in them is the old leader's.
void make_watches_own(const Replica& replica) {
  const auto control = [](int epoll, int operation, int target, epoll_event event) {
    sys(SYS_epoll_ctl, epoll, operation, target, &event);
  };
  constexpr std::uint32_t kModes = EPOLLONESHOT | EPOLLET | EPOLLWAKEUP | EPOLLEXCLUSIVE;
  cookie_pairs.clear();
  for (const Estate::Watch& watch : watches()) {
    if (!is_wanted(replica, {watch.epoll}) || !is_wanted(replica, {watch.target})) continue;
    const epoll_event own{watch.events, {.u64 = own_cookie(watch.data)}};
    cookie_pairs.push(CookiePair{watch.data, own.data.u64});
    // A spent entry gets new data when the program arms it again.
    if ((watch.events & ~kModes) == 0 || (own.data.u64 == watch.data && !watch.is_signalfd))
      continue;
    // A signalfd wakes the set only for the signals of the process that has added it.
    const bool adds_anew = watch.is_signalfd || (watch.events & EPOLLEXCLUSIVE) != 0;
    if (adds_anew) control(watch.epoll, EPOLL_CTL_DEL, watch.target, {});
    control(watch.epoll, adds_anew ? EPOLL_CTL_ADD : EPOLL_CTL_MOD, watch.target, own);
  }
  for (int number = 0; number < holdings_end(); ++number) {
    const Holding& held = holding(replica, number);
    if (held.state == State::kPrivate && held.watch.epoll_plus_one != 0) {
      control(held.watch.epoll_plus_one - 1, EPOLL_CTL_ADD, number,
              {held.watch.events, {.u64 = held.watch.data}});
    }
  }
}

// For the old leader, about a descriptor that the heir does not get.
void stop_watching(const Replica& replica, int descriptor) {
  if (const int epoll = holding(replica, descriptor).watch.epoll_plus_one - 1; epoll >= 0)
    sys(SYS_epoll_ctl, epoll, EPOLL_CTL_DEL, descriptor, nullptr);
}

// A read lock can be taken before the old leader lets go of its own. For a write lock the
// coordinator keeps every other process from the file meanwhile.
void take_locks(bool for_writing) {
  for (const Estate::Lock& lock : locks()) {
    const flock wanted{lock.writes ? short{F_WRLCK} : short{F_RDLCK}, SEEK_SET, lock.start,
                       lock.length, 0};
    if (lock.writes == for_writing)
      require(sys(SYS_fcntl, lock.descriptor, F_SETLK, &wanted),
              "it cannot take the leader's locks");
  }
}

void take_habits(const protocol::Habits& habits) {
  sys(SYS_umask, habits.umask);
  for (int i = 0; i < RLIM_NLIMITS; ++i) {
    rlimit own{};
    sys(SYS_getrlimit, i, &own);
    const rlimit wanted{std::min(habits.limits[i].rlim_cur, own.rlim_max),
                        std::min(habits.limits[i].rlim_max, own.rlim_max)};
    sys(SYS_setrlimit, i, &wanted);
  }
}

void make_stand_in(const Replica& replica, int descriptor) {
  holding(replica, descriptor) = {.state = State::kPrivate, .is_stand_in = true};
  const auto sink = static_cast<int>(sys(SYS_memfd_create, "mvx-private", MFD_CLOEXEC));
  if (sink != descriptor) move_descriptor(sink, descriptor, true);
}

// What only the old leader has, it keeps if using that can have no effect.
void keep_or_replace(const Replica& replica, int descriptor) {
  Holding& held = holding(replica, descriptor);
  held.state = State::kPrivate;
  struct stat status{};
  sys(SYS_fstat, descriptor, &status);
  const bool is_anonymous = (status.st_mode & S_IFMT) == 0;
  if (!held.read_only && !is_anonymous && !is_pipe_to_self(replica, descriptor))
    make_stand_in(replica, descriptor);
}

void close_shared_descriptors(const Replica& replica) {
  const interpose::HiddenDescriptors& hidden = replica.hidden();
  unsigned first = 0;
  for (int number = 0; number < holdings_end(); ++number) {
    const State state = holding(replica, number).state;
    if (state != State::kPrivate && state != State::kPlugged) continue;
    if (static_cast<int>(first) < number) hidden.close_range(first, number - 1, 0);
    first = number + 1;
  }
  hidden.close_range(first, ~0U, 0);
}

}  // namespace

void inherit(Replica& replica) {
  stop_watching_mappings();
  close_copies(replica);
  map_real_files(replica);
  std::array<int, 3> given{};
  fetch_all(make_message(replica, Topic::kFetchEstate), given);
  {
    const ScopedDescriptor file(given[0]);
    const ScopedDescriptor folder(given[1]);
    const long size = sys(SYS_lseek, file.get(), 0, SEEK_END);
    estate_file.clear();
    sys(SYS_pread64, file.get(), estate_file.extend(size), size, 0);
    // It may have come there as root. Then all relative paths fail in the old leader too.
    if (failed(sys(SYS_fchdir, folder.get())))
      require(sys(SYS_chdir, "/proc/self/fdinfo"), "it cannot enter the working directory");
  }
  interpose::HiddenDescriptors& hidden = replica.hidden();
  if (hidden[interpose::Hidden::kExecutable] < 0) {
    hidden.hide(interpose::Hidden::kExecutable, given[2]);
  } else {
    sys(SYS_close, given[2]);
  }
  map_arena_anew(replica);
  take_descriptors(replica);
  reserve_unknown_numbers(replica);
  inherit_notifications(replica);
  // This comes last, since closing any descriptor of a file releases the locks on it.
  take_locks(false);
}

void abdicate(Replica& replica) {
  end_keeper(replica);
  cancel_interval_timers();
  for (const int resource : {RLIMIT_NOFILE, RLIMIT_FSIZE}) {
    rlimit limit{};
    sys(SYS_getrlimit, resource, &limit);
    limit.rlim_cur = limit.rlim_max;
    sys(SYS_setrlimit, resource, &limit);
  }
  for (const int descriptor : unknown_to_heir(replica)) stop_watching(replica, descriptor);
  for (int number = 0; number < holdings_end(); ++number) {
    if (holding(replica, number).state == State::kPrivate) stop_watching(replica, number);
  }
  for (const int descriptor : unknown_to_heir(replica)) keep_or_replace(replica, descriptor);
  // What the terminal sends is for the new leader.
  if (sys(SYS_getpgid, 0) == settings().group) sys(SYS_setpgid, 0, 0);
  close_shared_descriptors(replica);
  forget_own_copies(replica);
  if (!the_variant.run().handover.after_crash) map_mirrors(replica);
}

void settle(const Replica& replica) {
  for (int number = 0; number < holdings_end(); ++number) {
    Holding& file = holding(replica, number);
    if (std::exchange(file.is_detached, false)) sys(SYS_lseek, number, file.offset, SEEK_SET);
  }
  take_locks(true);
  store_own_bytes();
  make_watches_own(replica);
  restore_notifications(replica);
  for (const Heirloom heirloom : heirlooms()) {
    if (heirloom.kind != Heirloom::Kind::kAsync) continue;
    const f_owner_ex owner{heirloom.owner.type, translate_pid(heirloom.owner.pid)};
    sys(SYS_fcntl, heirloom.number, F_SETOWN_EX, &owner);
  }
  if (estate().group != 0) sys(SYS_setpgid, 0, translate_pid(estate().group));
  restore_timers();
  take_habits(estate().habits);
  estate_file.free();
}

void exchange_cookies(Call& call) {
  const Replica& replica = call.replica;
  const bool has_led = the_variant.run().handover.predecessor == the_variant.id();
  if (replica.follows() && !has_led) {
    close_copies(replica);
    for (const int descriptor : unknown_to_heir(replica)) {
      if (holding(replica, descriptor).state == State::kShared) make_stand_in(replica, descriptor);
    }
  }
  std::size_t size = cookie_pairs.size();
  share(call, size);
  if (replica.follows()) cookie_pairs.extend(size);
  copy_memory(call, address_of(cookie_pairs.data()), size);
  const std::span pairs(reinterpret_cast<CookiePair*>(cookie_pairs.data()),
                        size / sizeof(CookiePair));
  for (CookiePair& pair : pairs) pair.before = has_led ? pair.before : own_cookie(pair.before);
  the_variant.take_role();
  forget_cookies();
  if (replica.follows()) {
    for (const CookiePair pair : pairs) remember_cookie(pair.after, pair.before);
  }
  cookie_pairs.free();
}

}  // namespace variants
