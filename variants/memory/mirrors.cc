#include "variants/memory/mirrors.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <utility>

#include "variants/descriptors/kinds.h"
#include "variants/engine/buffers.h"
#include "variants/engine/exchange.h"
#include "variants/memory/outside_stores.h"
#include "variants/order/turn.h"
#include "variants/state/channel.h"

namespace variants {
namespace {

using protocol::FileIdentity;
using protocol::MirrorChange;

struct Fetched {
  std::uint32_t generation = 0;  // A mirror's starts at 1.
  int descriptor = 0;
};
constinit std::array<Fetched, protocol::kMaxMirrors> fetched{};

std::span<protocol::Mirror> mirrors() {
  return std::span(the_variant.run().mirrors).first(the_variant.run().mirror_limit);
}

std::optional<std::uint32_t> find_mirror(FileIdentity identity) {
  for (std::uint32_t i = 0; const protocol::Mirror& mirror : mirrors()) {
    if (mirror.in_use && mirror.identity == identity && the_variant.arena().is_mirror_mapped(i))
      return i;
    ++i;
  }
  return std::nullopt;
}

std::optional<std::uint32_t> look_up_mirror(const Replica& replica, int descriptor) {
  using Kind = DescriptorInfo::Kind;
  DescriptorInfo uncached;
  DescriptorInfo* kept = info_of(replica, descriptor);
  DescriptorInfo& info = kept != nullptr ? *kept : uncached;
  if (info.kind == Kind::kUnknown) {
    struct stat status{};
    if (failed(sys(SYS_fstat, descriptor, &status))) return std::nullopt;
    info = {.kind = S_ISREG(status.st_mode) ? Kind::kFile : Kind::kNotAFile,
            .identity = {status.st_dev, status.st_ino}};
  }
  return info.kind == Kind::kFile ? find_mirror(info.identity) : std::nullopt;
}

std::optional<std::uint32_t> find_mirror(const Replica& replica, int descriptor) {
  return likely(mirrors().empty()) ? std::nullopt
                                   : out_of_line<look_up_mirror>(replica, descriptor);
}

// Where the data of a write that has just been made went.
std::uint64_t offset_written(const Call& call, int descriptor, long result, std::uint64_t size) {
  // pwritev2 takes -1 for the descriptor's own position, and has flags where the others have none.
  if (!call.description.index_of(syscalls::Purpose::kPosition) || call.arguments[3] == UINT64_MAX)
    return sys(SYS_lseek, descriptor, 0, SEEK_CUR) - result;
  const bool appends = (sys(SYS_fcntl, descriptor, F_GETFL) & O_APPEND) != 0 ||
                       (call.description.used.contains(5) && (call.integer(5) & RWF_APPEND) != 0);
  return appends ? size - result : call.arguments[3];
}

void record_change(Replica& replica, std::uint32_t index, std::uint64_t offset,
                   std::uint64_t size) {
  out_of_line<widen_domain>(replica, protocol::Domain::kRun);
  replica.process_slot().mirrors_seen.add(index);
  forget_digests(index, {0, UINT64_MAX});

  replica.writer.write<frames::Mirror>({index, mirrors()[index].generation, offset, size});
}

// The follower has the same data as the leader, as has just been checked.
void follow_change(Call& call, long result) {
  if (!next_is<frames::Mirror>(call.replica)) [[likely]] {
    return;
  }
  MirrorChange change = take<frames::Mirror>(call);
  const int mirror = mirror_descriptor(call.replica, change.index, change.generation);
  bool written = !failed(sys(SYS_ftruncate, mirror, change.size));
  for_each_data_segment(
      call, {0, static_cast<std::uint64_t>(result)}, [&](Address start, std::size_t size) {
        written &= sys(SYS_pwrite64, mirror, start, size, change.offset) == static_cast<long>(size);
        change.offset += size;
      });
  if (call.description.does(Action::kAllocate) &&
      (call.integer(1) & (FALLOC_FL_PUNCH_HOLE | FALLOC_FL_ZERO_RANGE)) != 0) {
    sys(SYS_fallocate, mirror, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, call.arguments[2],
        call.arguments[3]);
  }
  if (!written) cannot_follow(call, "no room for a follower's copy of a file");
}

}  // namespace

std::optional<MirrorUse> find_or_plan_mirror(FileIdentity identity) {
  const auto& all = the_variant.run().mirrors;
  if (const auto index = find_mirror(identity))
    return MirrorUse{*index, all[*index].generation, false};
  for (std::uint32_t i = 0; i < all.size(); ++i) {
    if (!all[i].in_use || !the_variant.arena().is_mirror_mapped(i))
      return MirrorUse{i, all[i].generation + 1, true};
  }
  return std::nullopt;
}

void use_mirror(const Replica& replica, FileIdentity identity, const MirrorUse& use,
                std::uint64_t size) {
  protocol::Run& run = the_variant.run();
  protocol::Mirror& mirror = run.mirrors[use.index];
  mirror.identity = identity;
  if (std::exchange(mirror.generation, use.generation) != use.generation) {
    mirror.unsent_end = use.fresh ? 0 : align_up(size);
    mirror.filled_end = mirror.fill_count = mirror.accesses_to_trap = 0;
    mirror.is_checked = false;
  }
  mirror.in_use = true;
  replica.process_slot().mirrors_used.add(use.index);

  run.mirror_limit = std::max(run.mirror_limit.load(), use.index + 1);
}

void review_mirrors(const Replica& replica) {
  if (!replica.leads() || !the_variant.leads()) return;
  protocol::AtomicBits<protocol::kMaxMirrors> used;
  static_assert(protocol::kMaxMirrors < interpose::kCountedTags);
  for (std::uint32_t index = 0; index < mirrors().size(); ++index) {
    if (interpose::address_map().has_tag(MirrorUse{index}.tag())) used.add(index);
  }
  replica.process_slot().mirrors_used.assign(used);
}

void inherit_mirrors(const Replica& parent, std::uint32_t child_slot) {
  protocol::RingSlot& child = the_variant.arena().ring(child_slot);
  child.mirrors_used.assign(parent.process_slot().mirrors_used);
  child.mirrors_seen.assign(parent.process_slot().mirrors_seen);
  child.files_seen.assign(parent.process_slot().files_seen);
}

int mirror_descriptor(const Replica& replica, std::uint32_t index, std::uint32_t generation) {
  Fetched& kept = fetched[index];
  if (kept.generation == generation) return kept.descriptor;
  const int descriptor = fetch(make_message(replica, Topic::kFetchMirror, index, generation));
  if (replica.thread.process->borrows_memory) return descriptor;
  if (kept.generation != 0) sys(SYS_close, kept.descriptor);
  kept = {generation, descriptor};
  return descriptor;
}

void forget_fetched_mirrors() {
  for (Fetched& kept : fetched) {
    if (std::exchange(kept.generation, 0) != 0) sys(SYS_close, kept.descriptor);
  }
}

void repeat_write(Call& call, const MirrorChange& change, std::span<const std::byte> bytes) {
  const int mirror = mirror_descriptor(call.replica, change.index, change.generation);
  if (failed(sys(SYS_ftruncate, mirror, change.size)) ||
      failed(sys(SYS_pwrite64, mirror, bytes.data(), bytes.size(), change.offset))) {
    cannot_follow(call, "no room for a follower's copy of a file");
  }
}

bool is_mirrored(const Replica& replica, int descriptor) {
  return replica.records() && find_mirror(replica, descriptor).has_value();
}

long prepare_mirror_change(Call& call) {
  if (!is_mirrored(call.replica, call.integer(0))) [[likely]] {
    return 0;
  }
  // A memfd cannot shift its contents.
  constexpr int kShifts = FALLOC_FL_COLLAPSE_RANGE | FALLOC_FL_INSERT_RANGE;
  if (call.description.does(Action::kAllocate) && (call.integer(1) & kShifts) != 0)
    return -EOPNOTSUPP;
  out_of_line<widen_domain>(call.replica, protocol::Domain::kRun);
  call.keeps_turn = true;
  return 0;
}

void change_mirror(Call& call, int descriptor, long result) {
  if (call.follows()) return out_of_line<follow_change>(call, result);
  const auto index = call.records() ? find_mirror(call.replica, descriptor) : std::nullopt;
  if (likely(!index)) return;
  struct stat status{};
  sys(SYS_fstat, descriptor, &status);
  out_of_line<record_change>(call.replica, *index,
                             out_of_line<offset_written>(call, descriptor, result, status.st_size),
                             status.st_size);
}

void resize_mirror(Call& call, Address path) {
  if (call.follows()) return out_of_line<follow_change>(call, 0);
  struct stat status{};
  if (!call.records() || mirrors().empty() || failed(sys(SYS_stat, path, &status))) return;
  if (const auto index = find_mirror(FileIdentity{status.st_dev, status.st_ino})) {
    out_of_line<record_change>(call.replica, *index, 0, status.st_size);
  }
}

}  // namespace variants
