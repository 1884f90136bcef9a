#include "variants/failover/transfer.h"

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

using protocol::PassedDescriptor;
using protocol::ProcessState;
using State = Descriptor::State;

struct CookiePair {
  std::uint64_t before;
  std::uint64_t after;
};

// A successor keeps these from kTransfer until its first record.
constinit Buffer process_state_file;
constinit Buffer cookie_pairs;

const ProcessState& process_state() {
  return *reinterpret_cast<const ProcessState*>(process_state_file.data());
}
std::span<const ProcessState::Watch> watches() {
  return {reinterpret_cast<const ProcessState::Watch*>(&process_state() + 1),
          process_state().watch_count};
}
std::span<const ProcessState::Lock> locks() {
  return {reinterpret_cast<const ProcessState::Lock*>(watches().data() + watches().size()),
          process_state().lock_count};
}
std::span<const PassedDescriptor> passed_descriptors() {
  return {reinterpret_cast<const PassedDescriptor*>(locks().data() + locks().size()),
          process_state().descriptor_count};
}

long require(long result, std::string_view failure) {
  if (failed(result)) fail(failure);
  return result;
}

// A follower has descriptors for its copies of files at the numbers that are free in it.
void close_copies(const Replica& replica) {
  forget_last_file();
  forget_fetched_mirrors();
  forget_own_copies(replica);
}

std::span<const int> unknown_to_successor(const Replica& replica) {
  const protocol::VariantSlot& successor =
      the_variant.arena().slot(the_variant.run().handover.successor, replica.process->slot);
  return std::span(successor.unknown)
      .first(std::min<std::size_t>(successor.unknown_count, successor.unknown.size()));
}

void move_descriptor(int from, int to, bool close_on_exec) {
  require(sys(SYS_dup3, from, to, close_on_exec ? O_CLOEXEC : 0),
          "it cannot have that many descriptors");
  sys(SYS_close, from);
}

// A copy of the same build has all that the leader has, but for one that a call in doubt has made.
bool is_wanted(const Replica& replica, PassedDescriptor passed) {
  if (passed.kind == PassedDescriptor::Kind::kReserved) return false;
  const bool knows_all = !replica.is_crossbuild() && !the_variant.run().handover.after_crash;
  return knows_all || descriptor_at(replica, passed.number).state == State::kShared;
}

// The kernel has put them at the lowest free numbers, in order, so moving them in this order
// overwrites none.
void place_batch(const Replica& replica, std::span<const PassedDescriptor> batch,
                 std::span<int> received) {
  for (std::size_t i = 0; i < batch.size(); ++i) {
    if (!is_wanted(replica, batch[i])) sys(SYS_close, std::exchange(received[i], -1));
  }
  const auto place = [&](std::size_t i) {
    move_descriptor(received[i], batch[i].number, batch[i].close_on_exec);
  };
  for (std::size_t i = 0; i < batch.size(); ++i) {
    if (received[i] > batch[i].number) place(i);
    if (received[i] == batch[i].number)
      sys(SYS_fcntl, received[i], F_SETFD, batch[i].close_on_exec ? FD_CLOEXEC : 0);
  }
  for (std::size_t i = batch.size(); i-- > 0;) {
    if (received[i] >= 0 && received[i] < batch[i].number) place(i);
  }
}

void take_descriptors(const Replica& replica) {
  interpose::HiddenDescriptors& hidden = replica.hidden();
  if (!passed_descriptors().empty() && hidden.crowded_by(passed_descriptors().back().number))
    hidden.make_room(passed_descriptors().back().number);
  for (const PassedDescriptor passed : passed_descriptors()) {
    while (hidden.contains(passed.number))
      require(hidden.vacate(passed.number) ? 0 : -EMFILE, "it cannot have that many descriptors");
  }
  Message request = make_message(replica, Topic::kFetchDescriptorBatch);
  for (std::span rest = passed_descriptors(); !rest.empty(); ++request.index) {
    std::array<int, protocol::kDescriptorsPerBatch> storage;
    const std::span received = std::span(storage).first(std::min(rest.size(), storage.size()));
    fetch_all(request, received);
    place_batch(replica, rest.first(received.size()), received);
    rest = rest.subspan(received.size());
  }
}

void reserve_unknown_numbers(const Replica& replica) {
  protocol::VariantSlot& own = the_variant.arena().slot(the_variant.id(), replica.process->slot);
  own.unknown_count = 0;
  for (const PassedDescriptor passed : passed_descriptors()) {
    if (is_wanted(replica, passed) || !settings().has_other_builds) continue;
    if (descriptor_at(replica, passed.number).state != State::kPrivate)
      reserve_number(replica, passed.number);
    if (passed.kind == PassedDescriptor::Kind::kReserved) continue;
    if (own.unknown_count == own.unknown.size())
      fail("the leader has too many descriptors that it has not");
    own.unknown[own.unknown_count++] = passed.number;
  }
}

// The successor gets the old leader's epoll sets themselves, so a one-shot entry that has fired
// stays disarmed, and a set that processes share stays shared. Only the data in the entries has to
// change.
void make_watches_own(const Replica& replica) {
  const auto control = [](int epoll, int operation, int target, epoll_event event) {
    sys(SYS_epoll_ctl, epoll, operation, target, &event);
  };
  constexpr std::uint32_t kModes = EPOLLONESHOT | EPOLLET | EPOLLWAKEUP | EPOLLEXCLUSIVE;
  cookie_pairs.clear();
  for (const ProcessState::Watch& watch : watches()) {
    if (!is_wanted(replica, {watch.epoll}) || !is_wanted(replica, {watch.target})) continue;
    const epoll_event own{watch.events, {.u64 = own_cookie(watch.data)}};
    cookie_pairs.push(CookiePair{watch.data, own.data.u64});
    // A spent entry gets new data when the program arms it again.
    if ((watch.events & ~kModes) == 0 || (own.data.u64 == watch.data && !watch.is_tied_to_process))
      continue;
    // A signalfd wakes the set only for the signals of the process that has added it, and a pidfd
    // is a new file.
    const bool adds_anew = watch.is_tied_to_process || (watch.events & EPOLLEXCLUSIVE) != 0;
    if (adds_anew) control(watch.epoll, EPOLL_CTL_DEL, watch.target, {});
    control(watch.epoll, adds_anew ? EPOLL_CTL_ADD : EPOLL_CTL_MOD, watch.target, own);
  }
  for (int number = 0; number < descriptor_table_end(); ++number) {
    const Descriptor& held = descriptor_at(replica, number);
    if (held.state == State::kPrivate && held.watch.epoll_plus_one != 0) {
      control(held.watch.epoll_plus_one - 1, EPOLL_CTL_ADD, number,
              {held.watch.events, {.u64 = held.watch.data}});
    }
  }
}

// For the old leader, about a descriptor that the successor does not get.
void stop_watching(const Replica& replica, int descriptor) {
  if (const int epoll = descriptor_at(replica, descriptor).watch.epoll_plus_one - 1; epoll >= 0)
    sys(SYS_epoll_ctl, epoll, EPOLL_CTL_DEL, descriptor, nullptr);
}

// A read lock can be taken before the old leader lets go of its own. For a write lock the
// coordinator keeps every other process from the file meanwhile.
void take_locks(bool for_writing) {
  for (const ProcessState::Lock& lock : locks()) {
    const flock wanted{lock.writes ? short{F_WRLCK} : short{F_RDLCK}, SEEK_SET, lock.start,
                       lock.length, 0};
    if (lock.writes == for_writing)
      require(sys(SYS_fcntl, lock.descriptor, F_SETLK, &wanted),
              "it cannot take the leader's locks");
  }
}

void take_process_settings(const protocol::ProcessSettings& process_settings) {
  sys(SYS_umask, process_settings.umask);
  for (int i = 0; i < RLIM_NLIMITS; ++i) {
    rlimit own{};
    sys(SYS_getrlimit, i, &own);
    const rlimit wanted{std::min(process_settings.limits[i].rlim_cur, own.rlim_max),
                        std::min(process_settings.limits[i].rlim_max, own.rlim_max)};
    interpose::set_own_limit(i, wanted);
  }
}

void make_stand_in(const Replica& replica, int descriptor) {
  descriptor_at(replica, descriptor) = {.state = State::kPrivate, .is_stand_in = true};
  const auto sink = static_cast<int>(sys(SYS_memfd_create, "mvx-private", MFD_CLOEXEC));
  if (sink != descriptor) move_descriptor(sink, descriptor, true);
}

// The old leader keeps a descriptor that the successor does not have, if using it can have no
// effect on the world. Otherwise it gets a private file in its place.
void keep_or_replace(const Replica& replica, int descriptor) {
  Descriptor& held = descriptor_at(replica, descriptor);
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
  for (int number = 0; number < descriptor_table_end(); ++number) {
    const State state = descriptor_at(replica, number).state;
    if (state != State::kPrivate && state != State::kReserved) continue;
    if (static_cast<int>(first) < number) hidden.close_range(first, number - 1, 0);
    first = number + 1;
  }
  hidden.close_range(first, ~0U, 0);
}

}  // namespace

void take_over_process(Replica& replica) {
  stop_watching_mappings();
  close_copies(replica);
  map_real_files(replica);
  std::array<int, 3> given{};
  fetch_all(make_message(replica, Topic::kFetchProcessState), given);
  {
    const ScopedDescriptor file(given[0]);
    const ScopedDescriptor folder(given[1]);
    const long size = sys(SYS_lseek, file.get(), 0, SEEK_END);
    process_state_file.clear();
    sys(SYS_pread64, file.get(), process_state_file.extend(size), size, 0);
    // The old leader may have entered the folder as root, and be unable to search it now. Then its
    // relative paths fail, and so they do in this empty folder.
    if (failed(sys(SYS_fchdir, folder.get())))
      require(sys(SYS_chdir, "/proc/self/fdinfo"), "it cannot enter the working directory");
  }
  interpose::HiddenDescriptors& hidden = replica.hidden();
  if (hidden[Hidden::kExecutable] < 0) {
    hidden.hide(Hidden::kExecutable, given[2]);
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

void step_down(Replica& replica) {
  end_keeper(replica);
  cancel_interval_timers();
  for (const int resource : {RLIMIT_NOFILE, RLIMIT_FSIZE, RLIMIT_NPROC}) {
    rlimit limit{};
    sys(SYS_getrlimit, resource, &limit);
    limit.rlim_cur = limit.rlim_max;
    interpose::set_own_limit(resource, limit);
  }
  for (const int descriptor : unknown_to_successor(replica)) stop_watching(replica, descriptor);
  for (int number = 0; number < descriptor_table_end(); ++number) {
    if (descriptor_at(replica, number).state == State::kPrivate) stop_watching(replica, number);
  }
  for (const int descriptor : unknown_to_successor(replica)) keep_or_replace(replica, descriptor);
  // What the terminal sends is for the new leader.
  if (sys(SYS_getpgid, 0) == settings().group) sys(SYS_setpgid, 0, 0);
  close_shared_descriptors(replica);
  forget_own_copies(replica);
  if (!the_variant.run().handover.after_crash) map_mirrors(replica);
}

void finish_takeover(const Replica& replica) {
  for (int number = 0; number < descriptor_table_end(); ++number) {
    Descriptor& file = descriptor_at(replica, number);
    if (std::exchange(file.is_detached, false)) sys(SYS_lseek, number, file.offset, SEEK_SET);
  }
  take_locks(true);
  store_own_bytes();
  make_watches_own(replica);
  restore_notifications(replica);
  for (const PassedDescriptor passed : passed_descriptors()) {
    if (passed.kind != PassedDescriptor::Kind::kAsync) continue;
    const f_owner_ex owner{passed.owner.type, translate_pid(passed.owner.pid)};
    sys(SYS_fcntl, passed.number, F_SETOWN_EX, &owner);
  }
  if (process_state().group != 0) sys(SYS_setpgid, 0, translate_pid(process_state().group));
  restore_timers();
  take_process_settings(process_state().process_settings);
  process_state_file.free();
}

void exchange_unknown_descriptors(Call& call, bool has_led) {
  const Replica& replica = call.replica;
  decltype(protocol::VariantSlot::unknown) unknown;
  unknown.fill(-1);
  if (replica.leads()) std::ranges::copy(unknown_to_successor(replica), unknown.begin());
  share(call, unknown);
  if (replica.leads() || has_led) return;
  close_copies(replica);
  for (const int descriptor : unknown) {
    if (descriptor >= 0 && descriptor_at(replica, descriptor).state == State::kShared)
      make_stand_in(replica, descriptor);
  }
}

void exchange_cookies(Call& call, bool has_led) {
  const Replica& replica = call.replica;
  std::size_t size = cookie_pairs.size();
  share(call, size);
  if (replica.follows()) cookie_pairs.extend(size);
  share_bytes(call, cookie_pairs.data(), size);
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
