#include "variants/descriptors/kinds.h"

#include <algorithm>
#include <array>

namespace variants {
namespace {

using Kind = DescriptorInfo::Kind;

constinit std::array<DescriptorInfo, 64 * 1024> table{};
constinit unsigned used_size = 0;

}  // namespace

DescriptorInfo* info_of(const Replica& replica, int descriptor) {
  const auto index = static_cast<unsigned>(descriptor);
  // A vfork child has its parent's memory, but descriptors of its own. The numbers that a
  // follower's private call gets from the kernel are not the program's either.
  if (index >= table.size() ||
      (replica.alone() && !((settings().failover || settings().may_seed) && the_variant.leads())) ||
      replica.thread.process->borrows_memory)
    return nullptr;
  used_size = std::max(used_size, index + 1);
  return &table[index];
}

void forget_descriptors(const Replica& replica, unsigned first, unsigned last) {
  for (unsigned i = first; i <= last && i < used_size; ++i) {
    DescriptorInfo* info = info_of(replica, static_cast<int>(i));
    if (info == nullptr) return;
    if (info->kind == Kind::kUnknown) continue;
    if (info->kind == Kind::kOwnCopy && replica.follows()) sys(SYS_close, info->other);
    *info = {};
  }
}

void copy_descriptor_info(const Replica& replica, int from, int to) {
  if (from == to) return;
  forget_descriptors(replica, to, to);
  const DescriptorInfo* source = info_of(replica, from);
  DescriptorInfo* target =
      source != nullptr && source->kind != Kind::kUnknown ? info_of(replica, to) : nullptr;
  if (target == nullptr) return;
  *target = *source;
  if (target->kind == Kind::kOwnCopy && replica.follows()) {
    target->other = static_cast<int>(sys(SYS_fcntl, source->other, F_DUPFD_CLOEXEC, 0));
  }
}

std::span<const DescriptorInfo> all_descriptors() { return std::span(table).first(used_size); }

DescriptorInfo peek_at_descriptor(int descriptor) {
  return static_cast<unsigned>(descriptor) < used_size ? table[descriptor] : DescriptorInfo{};
}

void note_close_on_exec(const Replica& replica, int descriptor, bool closes) {
  if (peek_at_descriptor(descriptor).kind != Kind::kPipe) return;
  if (DescriptorInfo* info = info_of(replica, descriptor)) info->pipe.close_on_exec = closes;
}

void mark_inheritable_pipes_shared() {
  for (DescriptorInfo& info : std::span(table).first(used_size)) {
    if (info.kind == Kind::kPipe && !info.pipe.close_on_exec) info.pipe.is_shared = true;
  }
}

bool has_own_copies() {
  return std::ranges::any_of(all_descriptors(), [](const DescriptorInfo& info) {
    return info.kind == Kind::kOwnCopy || info.kind == Kind::kOwnMemory;
  });
}

void forget_own_copies(const Replica& replica) {
  for (unsigned i = 0; i < used_size; ++i) {
    if (table[i].kind == Kind::kOwnCopy) forget_descriptors(replica, i, i);
  }
}

Kind kind_of(const Replica& replica, int descriptor) {
  const DescriptorInfo* info = info_of(replica, descriptor);
  return info != nullptr ? info->kind : Kind::kUnknown;
}

void set_kind(const Replica& replica, long descriptor, const DescriptorInfo& info) {
  if (DescriptorInfo* kept = info_of(replica, static_cast<int>(descriptor))) *kept = info;
}

bool is_pipe_to_self(const Replica& replica, int descriptor) {
  const DescriptorInfo* end = info_of(replica, descriptor);
  if (end == nullptr || end->kind != Kind::kPipe) return false;
  const DescriptorInfo* other = info_of(replica, end->other);
  return other != nullptr && other->kind == Kind::kPipe && other->other == descriptor &&
         !end->pipe.is_shared && !other->pipe.is_shared;
}

void carry_descriptor_kinds(Carrier& carrier) { carrier.carry_first(table, used_size); }

}  // namespace variants
