#include "variants/failover/mappings.h"

#include <sys/mman.h>
#include <sys/shm.h>

#include <algorithm>
#include <array>
#include <optional>
#include <span>

#include "interpose/protection.h"
#include "variants/instructions/trapped_accesses.h"
#include "variants/memory/mapped_stores.h"
#include "variants/memory/marks.h"
#include "variants/memory/mirrors.h"
#include "variants/memory/write_watch.h"
#include "variants/protocol/messages.h"
#include "variants/state/buffer.h"
#include "variants/state/channel.h"

namespace variants {
namespace {

using interpose::Mapping;
using protocol::RefusalReason;

struct Advice {
  Mark mark;
  int given;
  int taken_back;
};
constexpr std::array kLastingAdvice = {Advice{kNotDumped, MADV_DONTDUMP, MADV_DODUMP},
                                       Advice{kNotForked, MADV_DONTFORK, MADV_DOFORK},
                                       Advice{kWipedOnFork, MADV_WIPEONFORK, MADV_KEEPONFORK},
                                       Advice{kReadAtRandom, MADV_RANDOM, MADV_NORMAL}};

// A byte that the program has stored in the successor and that the file lacks: one that tells the
// successor's pointer from the old leader's, or one that the leader has crashed before.
struct OwnByte {
  Address address;
  std::byte value;
};
constinit Buffer own_bytes;

constinit bool has_unforked_mappings = false;

// `visit` gets each shared mapping of a mirrored file, and the mirror's index.
template <typename Visit>
void for_each_mapping(Visit visit) {
  for (const Mapping mapping : interpose::address_map().with_tags()) {
    const std::uint32_t index = mapping.attributes.tag - 1;
    if (index < protocol::kMaxMirrors && mapping.attributes.shared) visit(mapping, index);
  }
}

bool is_writable(const Mapping& mapping) {
  return (mapping.attributes.protection & PROT_WRITE) != 0;
}

std::optional<int> segment_of(std::uint32_t index) {
  const protocol::FileIdentity identity = the_variant.run().mirrors[index].identity;
  return identity.device == protocol::kSegmentDevice ? std::optional<int>(identity.inode)
                                                     : std::nullopt;
}

long fetch_real_file(const Replica& replica, std::uint32_t index) {
  return Answer(make_message(replica, Topic::kFetchSource, index)).take();
}

long map_over(const Mapping& mapping, int file) {
  return interpose::map_pages(mapping.range, mapping.attributes.protection, MAP_SHARED | MAP_FIXED,
                              file, mapping.range.start - mapping.attributes.origin);
}

void finish_mapping(const Mapping& mapping, long result) {
  if (failed(result)) fail("it cannot map a shared file anew");
  repeat_advice(mapping);
}

// Whether the real file holds what the mirror does, but for the successor's own bytes.
bool is_up_to_date(const Replica& replica, const Mapping& mapping, std::uint32_t index,
                   bool has_crashed, bool is_trapped) {
  const std::optional<int> segment = segment_of(index);
  const long attached = segment ? sys(SYS_shmat, *segment, nullptr, SHM_RDONLY) : -1;
  const ScopedDescriptor file(segment ? -1 : fetch_real_file(replica, index));
  // The kernel has put it beside the monitor.
  const OwnMemory beside(failed(attached)
                             ? Range{}
                             : Range{static_cast<Address>(attached),
                                     attached + mapping.range.end - mapping.attributes.origin});
  bool is_same = segment ? !failed(attached) : file.valid();
  alignas(8) std::array<std::byte, kPageSize> real;
  alignas(8) std::array<std::byte, kPageSize> own;
  for (Address page = mapping.range.start; page < mapping.range.end; page += kPageSize) {
    const std::uint64_t offset = page - mapping.attributes.origin;
    const long size = !segment ? sys(SYS_pread64, file.get(), real.data(), kPageSize, offset)
                      : failed(attached) ? 0
                                         : static_cast<long>(interpose::copy_readable_part(
                                               real.data(), attached + offset, kPageSize));
    if (size <= 0) break;
    if (mvx_common_prefix(address_of(real.data()), page, size) == size ||
        mapping.attributes.protection == PROT_NONE)
      continue;
    is_same &= copy_from_program(own.data(), page, kPageSize);
    std::ranges::fill(std::span(real).subspan(size), std::byte{0});
    const protocol::PageStores* later =
        has_crashed ? stores_past_crash(index, offset, real) : nullptr;
    for (long at = 0; at < size; ++at) {
      if (real[at] == own[at]) continue;
      // An outsider's byte could pass for the window of a pointer, so all of that has to agree.
      const std::size_t word = interpose::align_down(at, sizeof(Address));
      const bool is_pointer =
          !is_trapped || the_variant.corresponds(*reinterpret_cast<const Address*>(&real[word]),
                                                 *reinterpret_cast<const Address*>(&own[word]));
      const bool is_own = (is_pointer && bytes_agree(index, real, own, at)) ||
                          (later != nullptr && (later->changed[at / 64] >> at % 64 & 1) != 0);
      if (is_own && is_writable(mapping)) own_bytes.push(OwnByte{page + at, own[at]});
      is_same &= is_own;
    }
  }
  if (segment) sys(SYS_shmdt, attached);
  return is_same;
}

}  // namespace

void forget_unforked_mappings() {
  if (!std::exchange(has_unforked_mappings, false)) return;
  for (const Mapping mapping : interpose::address_map().all()) {
    if ((mapping.attributes.marks & kNotForked) != 0) interpose::address_map().erase(mapping.range);
  }
}

void note_advice(Range pages, int advice) {
  has_unforked_mappings |= advice == MADV_DONTFORK;
  for (const Advice lasting : kLastingAdvice) {
    if ((advice == lasting.given || advice == lasting.taken_back) &&
        interpose::address_map().has_room())
      interpose::address_map().mark(pages, lasting.mark, advice == lasting.given);
  }
}

void repeat_advice(const Mapping& mapping) {
  has_unforked_mappings |= (mapping.attributes.marks & kNotForked) != 0;
  const auto [start, end] = mapping.range;
  for (const Advice advice : kLastingAdvice) {
    if ((mapping.attributes.marks & advice.mark) != 0)
      sys(SYS_madvise, start, end - start, advice.given);
  }
  if ((mapping.attributes.marks & kLockedInMemory) != 0) sys(SYS_mlock, start, end - start);
}

void note_memory_lock(const Call& call) {
  if (!call.description.does(Action::kLockMemory, Action::kUnlockMemory)) return;
  const bool locks = call.description.does(Action::kLockMemory);
  const bool is_for_all = !call.description.arguments[0].is(syscalls::Kind::kAddress);
  if (locks && is_for_all && (call.integer(0) & MCL_CURRENT) == 0) return;
  const Locked locked(call.replica);
  if (!interpose::address_map().has_room()) return;
  interpose::address_map().mark(is_for_all
                                    ? Range{0, interpose::kAddressLimit}
                                    : interpose::pages_of(call.arguments[0], call.arguments[1]),
                                kLockedInMemory, locks);
}

RefusalReason check_mappings(Replica& replica) {
  own_bytes.clear();
  bool has_crashed = false;
  // It does no harm if the file has changed since the process last ran.
  bool has_slept_through = true;
  for_each_sibling(replica, [&](const Replica& sibling) {
    has_crashed |= sibling.slot() == the_variant.run().handover.crashed_slot;
    has_slept_through &= has_current_view(sibling);
  });
  const bool is_settled = are_stores_settled(replica);
  if (!is_settled && !has_crashed) return RefusalReason::kUnsettledStores;
  if (awaits_trapped_store()) return RefusalReason::kUnsettledStores;
  bool is_current = true;
  for_each_mapping([&](const Mapping& mapping, std::uint32_t index) {
    // Nothing that the program has seen of a trapped mirror is missing from the records.
    const bool is_trapped = find_trapped_mapping(mapping.range.start, PROT_READ).has_value();
    if (is_trapped) unwatch_mappings(mapping.range);
    is_current &= is_up_to_date(replica, mapping, index, has_crashed, is_trapped) ||
                  is_ignored_by_rule(index) || is_trapped;
    if (is_trapped) close_pages(replica, mapping.range);
  });
  if (is_current || (is_settled && has_slept_through)) return RefusalReason::kNone;
  return is_settled ? RefusalReason::kOutsideWriter : RefusalReason::kUnsettledStores;
}

void map_real_files(const Replica& replica) {
  for_each_mapping([&](const Mapping& mapping, std::uint32_t index) {
    const std::optional<int> segment = segment_of(index);
    finish_mapping(
        mapping, segment
                     ? sys(SYS_shmat, *segment, mapping.attributes.origin,
                           SHM_REMAP | (is_writable(mapping) ? 0 : SHM_RDONLY))
                     : map_over(mapping, ScopedDescriptor(fetch_real_file(replica, index)).get()));
  });
}

void store_own_bytes() {
  for (const OwnByte byte : own_bytes.as<OwnByte>()) store(byte.address, byte.value);
  own_bytes.free();
}

void map_mirrors(const Replica& replica) {
  for_each_mapping([&](const Mapping& mapping, std::uint32_t index) {
    const std::uint32_t generation = the_variant.run().mirrors[index].generation;
    finish_mapping(mapping, map_over(mapping, mirror_descriptor(replica, index, generation)));
    sys(SYS_madvise, mapping.range.start, mapping.range.size(), MADV_DONTDUMP);
  });
}

}  // namespace variants
