#include "variants/shortcuts/shortcuts.h"

#include "interpose/syscalls/rows.h"
#include "variants/mapped_stores.h"
#include "variants/shortcuts/following.h"
#include "variants/shortcuts/leading.h"
#include "variants/tools/flow.h"

namespace variants {
namespace {

template <Role kRole, typename Row>
[[gnu::noinline, gnu::flatten]] void take(Replica& replica, Row row) {
  const PlainCall<Row> call{row, replica};
  if constexpr (kRole == Role::kFollower) {
    if (seldom(!follow_plainly(call))) return;
  } else {
    if (seldom(!lead_plainly<kRole>(call))) return;
  }
  if (seldom(replica.has_flow_policy)) replica.flow.before.reset();
  rdtsc::arm_required_traps(replica.thread);
  // After a system call, a return would be mispredicted.
  interpose::resume();
}

template <Role kRole, std::uint32_t kNumber>
void take_for(Replica& replica) {
  take<kRole>(replica, KnownRow<kNumber, syscalls::notation::row_of(kNumber)>());
}

template <Role kRole>
void take_for_socket_option(Replica& replica) {
  const syscalls::Arguments arguments = arguments_in(replica.thread.registers);
  if (mostly(syscalls::find_operation(SYS_setsockopt, arguments).selector ==
             syscalls::kOtherOperations))
    take<kRole>(replica, KnownRow<SYS_setsockopt, syscalls::notation::kUsualSocketOption>());
}

template <Role kRole>
void take_for_numbers(Replica& replica, std::uint32_t number) {
  const syscalls::Description& row = syscalls::find_syscall(number).description;
  if (RowOfNumbers::fits(row)) take<kRole>(replica, RowOfNumbers{number, row});
}

// A special call can be here only if is_plain() knows when its handler has something to do.
template <Role kRole>
void choose(Replica& replica) {
  const auto number = static_cast<std::uint32_t>(replica.thread.registers.rax);
  switch (number) {
      // clang-format off
    case SYS_read:          return take_for<kRole, SYS_read>(replica);
    case SYS_pread64:       return take_for<kRole, SYS_pread64>(replica);
    case SYS_recvfrom:      return take_for<kRole, SYS_recvfrom>(replica);
    case SYS_write:         return take_for<kRole, SYS_write>(replica);
    case SYS_pwrite64:      return take_for<kRole, SYS_pwrite64>(replica);
    case SYS_writev:        return take_for<kRole, SYS_writev>(replica);
    case SYS_sendto:        return take_for<kRole, SYS_sendto>(replica);
    case SYS_sendfile:      return take_for<kRole, SYS_sendfile>(replica);
    case SYS_openat:        return take_for<kRole, SYS_openat>(replica);
    case SYS_close:         return take_for<kRole, SYS_close>(replica);
    case SYS_fstat:         return take_for<kRole, SYS_fstat>(replica);
    case SYS_newfstatat:    return take_for<kRole, SYS_newfstatat>(replica);
    case SYS_epoll_wait:    return take_for<kRole, SYS_epoll_wait>(replica);
    case SYS_epoll_pwait:   return take_for<kRole, SYS_epoll_pwait>(replica);
    case SYS_clock_gettime: return take_for<kRole, SYS_clock_gettime>(replica);
    case SYS_gettimeofday:  return take_for<kRole, SYS_gettimeofday>(replica);
    case SYS_setsockopt:    return take_for_socket_option<kRole>(replica);
    default:                return take_for_numbers<kRole>(replica, number);
      // clang-format on
  }
}

}  // namespace

void try_shortcut(Replica& replica) {
  const Thread& thread = replica.thread;
  if (seldom(either(!replica.has_shortcuts, has_mirrors())) ||
      seldom(either(either(thread.stepping, thread.holding), replica.owed.due)))
    return;
  if (seldom(replica.has_flow_policy) && !take_known_step(replica)) return;
  if (replica.follows()) {
    choose<Role::kFollower>(replica);
  } else if (replica.alone()) {
    choose<Role::kAlone>(replica);
  } else if (mostly(the_variant.has_followers())) {
    choose<Role::kLeader>(replica);
  }
  if (seldom(replica.has_flow_policy)) replica.flow.undo_step();
}

}  // namespace variants
