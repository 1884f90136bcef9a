#include "variants/proc/own_memory.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "interpose/protection.h"
#include "interpose/rewriter.h"
#include "variants/descriptors/kinds.h"
#include "variants/engine/buffers.h"
#include "variants/engine/pipeline.h"
#include "variants/memory/new_code.h"

namespace variants {
namespace {

using Kind = DescriptorInfo::Kind;

// Natively, the monitor's pages would not be there.
bool copy_piece(Address to, Address from, std::size_t size) {
  return !interpose::overlaps_monitor({to, to + size}) &&
         !interpose::overlaps_monitor({from, from + size}) && mvx_copy(to, from, size) == 0;
}

// The file ignores the protection of a private page.
bool copy_piece_by_force(Address buffer, Address place, std::size_t size, bool writes) {
  const auto copy = [&] {
    return writes ? copy_piece(place, buffer, size) : copy_piece(buffer, place, size);
  };
  const int wanted = writes ? PROT_WRITE : PROT_READ;
  const Range page = interpose::pages_of(place, 1);
  const interpose::Mapping* mapping = interpose::address_map().find(place);
  if (mapping == nullptr || (mapping->attributes.protection & wanted) != 0) return copy();
  const interpose::Attributes attributes = mapping->attributes;
  if (writes && attributes.shared) return false;
  if (writes && (attributes.protection & PROT_EXEC) != 0) {
    interpose::withdraw_from(page);
    prepare_unknown_code();
  }
  interpose::protect_pages(page, PROT_READ | wanted);
  const bool has_worked = copy();
  interpose::protect_pages(page, attributes.protection);
  return has_worked;
}

// Calls `copy(buffer, place, size)` for each page of `place`, until it fails. Returns how far it
// got.
std::size_t copy_by_pages(Address buffer, Address place, std::size_t size, auto copy) {
  std::size_t done = 0;
  while (done < size) {
    const std::size_t step = std::min(size - done, kPageSize - (place + done) % kPageSize);
    if (!copy(buffer + done, place + done, step)) break;
    done += step;
  }
  return done;
}

long copy_through_file(const Call& call, Address place) {
  const bool writes = call.description.does(Action::kWrite);
  const Locked locked(call.replica);
  std::size_t done = 0;
  bool is_cut = false;
  for_each_data_segment(call, kAllData, [&](Address buffer, std::size_t size) {
    if (is_cut) return;
    const std::size_t copied = copy_by_pages(buffer, place + done, size,
                                             [&](Address own, Address there, std::size_t step) {
                                               return copy_piece_by_force(own, there, step, writes);
                                             });
    done += copied;
    is_cut = copied != size;
  });
  return done == 0 && is_cut ? -EIO : static_cast<long>(done);
}

// preadv2 and pwritev2 take -1 for none.
std::optional<int> index_of_position(const Call& call) {
  if (call.description.does(Action::kSeek)) return 1;
  const std::optional<int> index = call.description.index_of(syscalls::Purpose::kPosition);
  return index && call.arguments[*index] != UINT64_MAX ? index : std::nullopt;
}

long copy_between_vectors(const Call& call, bool writes) {
  const auto [pid, local, local_count, remote, remote_count, flags] = call.arguments;
  if (flags != 0 || local_count > UIO_MAXIOV || remote_count > UIO_MAXIOV) return -EINVAL;
  std::size_t done = 0;
  bool is_cut = false;
  for_each_segment(remote, remote_count, kAllData, [&](Address place, std::size_t size) {
    for_each_segment(
        local, local_count, {done, done + size}, [&](Address buffer, std::size_t part) {
          if (is_cut) return;
          const std::size_t copied =
              copy_by_pages(buffer, place, part, [&](Address own, Address there, std::size_t step) {
                return writes ? copy_piece(there, own, step) : copy_piece(own, there, step);
              });
          place += copied;
          done += copied;
          is_cut = copied != part;
        });
  });
  return done == 0 && is_cut ? -EFAULT : static_cast<long>(done);
}

long access_by_pid(Call& call, bool writes) {
  const auto pid = VirtualPid{call.integer(0)};
  if (pid != call.replica.process->pid && pid != call.replica.tid) return refuse(call, ENOSYS);
  return confirm_result(call, copy_between_vectors(call, writes));
}

}  // namespace

long open_own_memory(Call& call, int flags) {
  // Another build has other things at those addresses, and the child of a vfork keeps no kinds.
  const bool is_refused = call.leads() && (the_variant.has_other_build_following() ||
                                           call.thread().process->borrows_memory);
  if (is_refused) count_refusal(call);
  // The real file would get around the protection keys. Any other can keep a position as well.
  if (is_isolated && call.leads() && !is_refused)
    call.answer = sys(SYS_memfd_create, "mvx-memory", (flags & O_CLOEXEC) != 0 ? MFD_CLOEXEC : 0);
  const long result = conclude(call, is_refused ? -EACCES : perform(call));
  if (result < 0 || (flags & O_PATH) != 0) return result;
  has_opened_own_memory = true;
  set_kind(call.replica, result, {Kind::kOwnMemory, flags});
  return result;
}

bool is_on_own_memory(const Call& call) {
  return (!call.alone() || is_isolated) &&
         kind_of(call.replica, call.integer(0)) == Kind::kOwnMemory;
}

void spell_position_as_leader(Call& call) {
  if (const std::optional<int> index = index_of_position(call); index && is_on_own_memory(call))
    call.arguments[*index] = the_variant.to_leader(call.arguments[*index]);
}

std::optional<long> access_own_memory(Call& call) {
  if (!is_on_own_memory(call)) return std::nullopt;
  if (call.description.does(Action::kSeek))
    return static_cast<long>(the_variant.from_leader(run_once(call)));
  const int mode = peek_at_descriptor(call.integer(0)).other & O_ACCMODE;
  if (mode == (call.description.does(Action::kWrite) ? O_RDONLY : O_WRONLY))
    return share_result(call, -EBADF);

  // The leader's kernel keeps the file's position.
  const std::optional<int> index = index_of_position(call);
  Address place = index ? call.arguments[*index] : 0;
  if (!index && call.leads()) place = sys(SYS_lseek, call.real[0], 0, SEEK_CUR);
  share(call, place);
  const long result = confirm_result(call, copy_through_file(call, the_variant.from_leader(place)));
  if (!index && call.leads() && result > 0) sys(SYS_lseek, call.real[0], result, SEEK_CUR);
  return result;
}

void forget_own_memory(const Replica& child) {
  for (unsigned i = 0; const DescriptorInfo& info : all_descriptors()) {
    if (info.kind == Kind::kOwnMemory) forget_descriptors(child, i, i);
    ++i;
  }
}

template <>
long handle<"read_own_memory">(Call& call) {
  return access_by_pid(call, false);
}

template <>
long handle<"write_own_memory">(Call& call) {
  return access_by_pid(call, true);
}

}  // namespace variants
