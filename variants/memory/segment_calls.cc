// The calls that attach and detach System V shared memory.
#include "variants/memory/segment_calls.h"

#include <sys/mman.h>
#include <sys/shm.h>

#include <algorithm>
#include <array>

#include "variants/engine/exchange.h"
#include "variants/engine/handler.h"
#include "variants/memory/backing.h"
#include "variants/memory/file_contents.h"
#include "variants/memory/lone_leader.h"
#include "variants/memory/mapped_stores.h"
#include "variants/memory/mirrors.h"
#include "variants/memory/new_code.h"
#include "variants/order/turn.h"

namespace variants {
namespace {

// shmdt names only the start, and a follower's mirror is an ordinary mapping.
constinit std::array<Range, 4096> attachments{};

Range* find_attachment(Address start) {
  auto* found = std::ranges::find(attachments, start, &Range::start);
  return found != attachments.end() ? found : nullptr;
}

long attach_in_leader(const Call& call, const Backing& backing) {
  const int flags = call.integer(2);
  if (find_attachment(0) == nullptr) return -EMFILE;
  long address = static_cast<long>((flags & SHM_RND) != 0 ? interpose::align_down(call.arguments[1])
                                                          : call.arguments[1]);
  if (address == 0) {
    if ((flags & SHM_REMAP) != 0) return -EINVAL;
    // A segment of huge pages needs their alignment.
    address = interpose::choose_address(0, align_up(backing.file_size, 2 * kMiB), 0);
    if (failed(address)) return address;
  }
  return interpose::attach_memory(address, backing.file_size, call.integer(0), flags,
                                  backing.tag(true));
}

long attach_in_follower(Call& call, const Backing& backing, Address leaders) {
  const int flags = call.integer(2);
  const int protection = PROT_READ | ((flags & SHM_RDONLY) != 0 ? 0 : PROT_WRITE) |
                         ((flags & SHM_EXEC) != 0 ? PROT_EXEC : 0);
  const bool chooses = call.replica.is_crossbuild() && call.arguments[1] == 0;
  const long result = interpose::map_memory(
      chooses
          ? interpose::choose_address(0, align_up(backing.file_size, interpose::kHugePageSize), 0)
          : the_variant.from_leader(leaders),
      backing.file_size, protection, MAP_SHARED | MAP_FIXED, receive_backing(call, backing), 0,
      backing.tag(true));
  if (failed(result)) cannot_follow(call, "the follower cannot map what the leader has");
  return result;
}

}  // namespace

template <>
long handle<"shmat">(Call& call) {
  Replica& replica = call.replica;
  Backing backing;
  bool is_empty = false;
  const BorrowedTurn turn(replica, true);
  const bool keeps_mirrors = replica.records() || turn.is_held();
  long result = 0;
  if (replica.leads()) {
    // With the turn, no other process of the run attaches the segment after this look.
    widen_domain(replica, protocol::Domain::kRun);
    shmid_ds segment{};
    result = sys(SYS_shmctl, call.integer(0), IPC_STAT, &segment);
    backing.identity = {protocol::kSegmentDevice, call.amount(0)};
    backing.is_memory = true;
    backing.file_size = align_up(segment.shm_segsz);
    is_empty = segment.shm_atime == 0;
    if (!failed(result) && keeps_mirrors) result = choose_mirror(backing, is_empty);
  }

  const Locked locked(replica);
  if (replica.leads() && !failed(result)) result = attach_in_leader(call, backing);
  result = share_result(call, result);
  if (failed(result)) return result;
  if (keeps_mirrors) let_followers_fetch(replica, backing);
  share(call, backing);
  if ((call.integer(2) & SHM_EXEC) != 0) prepare_unknown_code();
  if (replica.follows()) {
    result = attach_in_follower(call, backing, result);
  } else if (keeps_mirrors) {
    use_mirror(replica, backing.identity, backing.mirror, backing.file_size);
    if (backing.mirror.fresh && replica.records())
      send_memory(replica, result, is_empty ? 0 : backing.file_size);
  }
  if (backing.kind == Backing::Kind::kMirror)
    note_mirror_mapping(replica, backing, interpose::pages_of(result, backing.file_size), -1);
  Range* attachment = find_attachment(result);
  *(attachment != nullptr ? attachment : find_attachment(0)) =
      interpose::pages_of(result, backing.file_size);
  return result;
}

template <>
long handle<"shmdt">(Call& call) {
  const Locked locked(call.replica);
  Range* attachment = call.arguments[0] != 0 ? find_attachment(call.arguments[0]) : nullptr;
  const long result = share_result(call, call.leads() ? sys(SYS_shmdt, call.arguments[0]) : 0);
  if (failed(result) || attachment == nullptr) return result;
  interpose::unmap_memory(attachment->start, attachment->size());
  *attachment = {};
  review_mirrors(call.replica);
  return result;
}

void carry_attachments(Carrier& carrier) {
  std::size_t count = attachments.size();
  while (count != 0 && attachments[count - 1].start == 0) --count;
  for (Range& attachment : carrier.carry_first(attachments, count)) carrier.move(attachment);
}

}  // namespace variants
