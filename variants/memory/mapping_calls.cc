// The calls that change the address space. The leader chooses each address, and a follower uses the
// same offset in its own window.
#include <elf.h>
#include <sys/mman.h>

#include <algorithm>

#include "interpose/memory_locks.h"
#include "variants/engine/pipeline.h"
#include "variants/memory/backing.h"
#include "variants/memory/lone_leader.h"
#include "variants/memory/mapped_stores.h"
#include "variants/memory/marks.h"
#include "variants/memory/mirrors.h"
#include "variants/memory/new_code.h"
#include "variants/memory/stages.h"
#include "variants/memory/write_watch.h"
#include "variants/protocol/evidence.h"
#include "variants/report/modules.h"

namespace variants {
namespace {

using interpose::kHugePageSize;

constexpr int kFixed = MAP_FIXED | MAP_FIXED_NOREPLACE;

// Whether this is the mapping that makes room for a whole library.
bool maps_code(const Call& call) {
  const int flags = call.integer(3);
  if ((flags & MAP_DENYWRITE) != 0) return true;
  if ((flags & (MAP_ANONYMOUS | MAP_SHARED)) != 0 || call.arguments[5] != 0) return false;
  char magic[SELFMAG] = {};
  sys(SYS_pread64, call.real[4], magic, sizeof magic, 0);
  return __builtin_memcmp(magic, ELFMAG, SELFMAG) == 0;
}

interpose::Use use_of(Call& call, const Backing& backing) {
  using enum interpose::Use;
  const bool is_code = maps_code(call);
  if (!is_code && (call.integer(3) & MAP_ANONYMOUS) == 0) return kData;
  return run_hooks(stage::PlacingMemory{is_code ? kCode : kData, backing.known_file}, call).use;
}

bool touches_mirror(Address address, std::size_t size) {
  return std::ranges::any_of(interpose::address_map().with_tags(interpose::pages_of(address, size)),
                             [](const interpose::Mapping& mapping) {
                               return mapping.attributes.tag < kFirstAnonymousTag;
                             });
}

long map_in_leader(Call& call, const Backing& backing) {
  const std::size_t size = call.arguments[1];
  const int flags = call.integer(3);
  if (size == 0) return -EINVAL;
  const bool fixed = (flags & kFixed) != 0;
  const long address =
      fixed ? static_cast<long>(call.arguments[0])
            : interpose::choose_address(call.arguments[0], size, flags, use_of(call, backing));
  if (failed(address) && !fixed) return address;
  return interpose::map_memory(address, size, call.integer(2), flags,
                               static_cast<int>(call.real[4]), call.arguments[5],
                               backing.tag((flags & MAP_SHARED) != 0), backing.contents());
}

Address map_in_follower(Call& call, const Backing& backing, Address leaders) {
  std::size_t size = call.arguments[1];
  int flags = call.integer(3);
  Address address = the_variant.from_leader(leaders);
  if (call.replica.is_crossbuild())
    address = interpose::choose_address(call.arguments[0], size, flags);
  if ((flags & kFixed) != 0) address = call.arguments[0];
  if ((flags & MAP_HUGETLB) != 0) size = align_up(size, kHugePageSize);
  const bool shared = (flags & MAP_SHARED) != 0;
  // A follower drops the other flags: they use up something that is limited, or are about the real
  // file.
  flags = (flags & (kFixed | MAP_NORESERVE | MAP_GROWSDOWN | MAP_STACK)) |
          (shared ? MAP_SHARED : MAP_PRIVATE);
  const int descriptor = receive_backing(call, backing);
  if (descriptor < 0) flags |= MAP_ANONYMOUS;
  if (failed(interpose::map_memory(address, size, call.integer(2), flags, descriptor,
                                   descriptor < 0 ? 0 : call.arguments[5], backing.tag(shared),
                                   backing.contents()))) {
    cannot_follow(call, "the follower cannot map what the leader has");
  }
  if ((call.integer(3) & MAP_LOCKED) != 0 && the_variant.may_hand_over())
    sys(SYS_mlock, address, size);
  return address;
}

// Runs `change` in the leader, and then in the followers if it has worked. A range with a hole in
// it is changed in part and gives ENOMEM, so they run it then too.
template <typename Change>
long change_in_each(Call& call, Change change) {
  const Locked locked(call.replica);
  const long result = share_result(call, call.leads() ? change() : 0);
  if (call.follows() && (!failed(result) || result == -ENOMEM) && failed(change()) &&
      !failed(result)) {
    cannot_follow(call, "the call failed in the follower only");
  }
  return result;
}

// Whether advice changes what the program can see, and is more than a hint.
bool changes_memory(int advice) {
  using interpose::kDontNeedLocked;
  constexpr int kEffective[] = {MADV_DONTNEED,   MADV_REMOVE,     MADV_DONTFORK,  MADV_DOFORK,
                                MADV_WIPEONFORK, MADV_KEEPONFORK, kDontNeedLocked};
  return std::ranges::find(kEffective, advice) != std::end(kEffective);
}

// Whether the kernel remembers it, so that a new leader should have given it too.
bool stays_with_mapping(int advice) {
  constexpr int kLasting[] = {MADV_NORMAL,      MADV_RANDOM,   MADV_SEQUENTIAL, MADV_MERGEABLE,
                              MADV_UNMERGEABLE, MADV_HUGEPAGE, MADV_NOHUGEPAGE, MADV_DODUMP};
  return std::ranges::find(kLasting, advice) != std::end(kLasting);
}

}  // namespace

template <>
long handle<"mmap">(Call& call) {
  Replica& replica = call.replica;
  const bool anonymous = (call.integer(3) & MAP_ANONYMOUS) != 0;
  Backing backing;
  long result = replica.records() && !anonymous ? choose_backing(call, backing) : 0;
  if (result == -ENODEV || result == -ENOMEM) count_refusal(call);
  const BorrowedTurn turn(replica, !anonymous && (call.integer(3) & MAP_SHARED) != 0);
  // A lone leader maps what no follower could have, too.
  if (turn.is_held() && failed(choose_backing(call, backing))) backing = {};
  const bool is_code = (call.integer(2) & PROT_EXEC) != 0;
  // A lone leader writes no report, so it notes modules only for the tools and for a snapshot.
  const bool notes_module = is_code && !anonymous &&
                            (!replica.alone() || is_lone_leader(replica) ||
                             (settings().tools.has_any() && the_variant.leads()));
  protocol::Module module{};
  if (notes_module && replica.leads() && !failed(result))
    module = identify_module(call, static_cast<int>(call.real[4]));

  const Locked locked(replica);
  const bool replaces_mirror =
      (call.integer(3) & kFixed) != 0 && touches_mirror(call.arguments[0], call.arguments[1]);
  if (replica.leads() && !failed(result)) result = map_in_leader(call, backing);
  result = share_result(call, result);
  if (failed(result)) return result;

  const Range part{call.arguments[5], call.arguments[5] + align_up(call.arguments[1])};
  if (replica.records() || turn.is_held()) let_followers_fetch(replica, backing);
  if (!anonymous) share(call, backing);
  if (replica.follows()) {
    result = static_cast<long>(map_in_follower(call, backing, result));
  } else if (replica.records()) {
    send_backing(call, backing, call.integer(4), part);
  } else if (backing.kind == Backing::Kind::kMirror) {
    announce_mirror(replica, backing, call.integer(4));
  }
  if (replaces_mirror) review_mirrors(replica);
  if (backing.kind == Backing::Kind::kMirror)
    note_mirror_mapping(replica, backing, interpose::pages_of(result, part.size()),
                        call.integer(4));
  if (notes_module) {
    share(call, module);
    note_module(replica, module, result, part);
  } else if (is_code && anonymous) {
    forget_modules(replica, interpose::pages_of(result, part.size()));
  }
  if (is_code && !replica.alone()) {
    const bool can_change =
        (call.integer(2) & PROT_WRITE) != 0 || (call.integer(3) & MAP_SHARED) != 0;
    prepare_mapped_code(replica, can_change ? Backing::kUnknownFile : backing.known_file, result,
                        part);
  }
  if (is_code && is_lone_leader(replica) && interpose::address_map().has_room())
    interpose::address_map().mark(interpose::pages_of(result, part.size()), kUnpreparedCode, true);
  if (notes_module) run_hooks(stage::ModuleMapped{static_cast<Address>(result), part}, replica);
  return result;
}

template <>
long handle<"munmap">(Call& call) {
  return change_in_each(call, [&] {
    const bool had_mirror = touches_mirror(call.arguments[0], call.arguments[1]);
    const long result = interpose::unmap_memory(call.arguments[0], call.arguments[1]);
    if (!failed(result))
      forget_modules(call.replica, interpose::pages_of(call.arguments[0], call.arguments[1]));
    if (had_mirror) review_mirrors(call.replica);
    return result;
  });
}

template <>
long handle<"mprotect">(Call& call) {
  if ((call.integer(2) & PROT_EXEC) != 0) prepare_unknown_code();
  return change_in_each(call, [&] {
    return interpose::protect_memory(call.arguments[0], call.arguments[1], call.integer(2));
  });
}

template <>
long handle<"madvise">(Call& call) {
  int advice = call.integer(2);
  // These ask the kernel to take pages away at a time of its choosing, or to make them fault.
  if (advice >= MADV_HWPOISON) return refuse(call, EINVAL);
  if (advice == MADV_FREE && !call.alone()) advice = MADV_DONTNEED;
  return change_in_each(call, [&] {
    const auto advise = [&] {
      run_hooks(stage::Advised{interpose::pages_of(call.arguments[0], call.arguments[1]), advice},
                call.replica);
      return interpose::advise_memory(call.arguments[0], call.arguments[1], advice);
    };
    if (call.leads() || changes_memory(advice)) return advise();
    if (advice == MADV_DONTDUMP || (the_variant.may_hand_over() && stays_with_mapping(advice)))
      advise();
    return 0L;
  });
}

template <>
long handle<"mremap">(Call& call) {
  const auto [address, old_size, new_size, unused, wanted, unused2] = call.arguments;
  const int flags = call.integer(3);
  const bool fixed = (flags & MREMAP_FIXED) != 0;
  if (fixed) check_address(call, 4, wanted);

  const Locked locked(call.replica);
  long result = 0;
  if (call.leads()) {
    result = fixed ? 0 : interpose::choose_remap_address(address, old_size, new_size, flags);
    if (!failed(result))
      result = interpose::remap_memory(address, old_size, new_size, flags, fixed ? wanted : result);
  }
  result = share_result(call, result);
  if (failed(result)) return result;
  if (call.follows()) {
    result = interpose::remap_memory(address, old_size, new_size, flags,
                                     fixed ? wanted : the_variant.from_leader(result));
    if (failed(result)) cannot_follow(call, "the follower cannot map what the leader has");
  }
  if (!call.alone()) start_using(call.replica, interpose::pages_of(result, new_size));
  return result;
}

template <>
long handle<"brk">(Call& call) {
  const Locked locked(call.replica);
  const Address leaders = share_result(
      call, call.leads() ? static_cast<long>(interpose::set_break(call.arguments[0])) : 0);
  const Address own = the_variant.from_leader(leaders);
  if (call.follows() && interpose::set_break(own) != own) {
    cannot_follow(call, "the follower cannot map what the leader has");
  }
  return static_cast<long>(own);
}

template <>
long handle<"mlockall">(Call& call) {
  const Locked locked(call.replica);
  return share_result(call, call.leads() ? interpose::lock_all_memory(call.integer(0)) : 0);
}

}  // namespace variants
