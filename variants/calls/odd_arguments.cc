// Ordinary calls of the leader's with one argument that the table has no word for.
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/fs.h>
#include <net/if.h>
#include <sys/sem.h>

#include <algorithm>

#include "variants/engine/pipeline.h"
#include "variants/memory/write_watch.h"
#include "variants/state/virtual_pids.h"

namespace variants {
namespace {

// The header's version says how much data there is.
std::size_t size_of_capabilities(const Call& call) {
  const bool old = load<std::uint32_t>(call.arguments[0]) == _LINUX_CAPABILITY_VERSION_1;
  return (old ? 1 : 2) * sizeof(__user_cap_data_struct);
}

}  // namespace

template <>
long handle<"list_interfaces">(Call& call) {
  const Address request = call.arguments[2];
  const ifconf before = load<ifconf>(request).value_or(ifconf{});
  if (before.ifc_buf != nullptr) check_value(call, 2, before.ifc_len);
  expose_to_kernel(call.replica, request, sizeof before);
  expose_to_kernel(call.replica, address_of(before.ifc_buf), std::max(before.ifc_len, 0));
  const long result = run_once(call);
  if (result != 0) return result;
  copy_memory(call, request, sizeof before.ifc_len);
  if (before.ifc_buf != nullptr)
    copy_memory(call, address_of(before.ifc_buf), load<unsigned>(request).value_or(0));
  return result;
}

template <>
long handle<"attach_filter">(Call& call) {
  const sock_fprog program = load<sock_fprog>(call.arguments[3]).value_or(sock_fprog{});
  check_memory(call, {3}, address_of(program.filter), program.len * sizeof(sock_filter));
  return run_once(call);
}

// The buffer may be longer than the name in it.
template <>
long handle<"set_option_to_name">(Call& call) {
  check_string(call, 3, call.arguments[3], std::min<std::size_t>(call.amount(4), IFNAMSIZ));
  return run_once(call);
}

template <>
long handle<"capget">(Call& call) {
  const std::size_t size = size_of_capabilities(call);
  expose_to_kernel(call.replica, call.arguments[1], size);
  const long result = run_once(call);
  if (result == 0) copy_memory(call, call.arguments[1], size);
  return result;
}

template <>
long handle<"capset">(Call& call) {
  check_memory(call, {1}, call.arguments[1], size_of_capabilities(call));
  // The header may name the caller by the leader's pid.
  __user_cap_header_struct own =
      load<__user_cap_header_struct>(call.arguments[0]).value_or(__user_cap_header_struct{});
  own.pid = 0;
  if (call.follows() || pids_are_aliased()) call.real[0] = address_of(&own);
  return run_in_each(call);
}

template <>
long handle<"mq_open">(Call& call) {
  // The two limits in struct mq_attr.
  if ((call.integer(1) & O_CREAT) != 0 && call.arguments[3] != 0) {
    check_memory(call, {3}, call.arguments[3] + sizeof(long), 2 * sizeof(long));
  }
  return run_once(call);
}

// With SIGEV_THREAD the kernel sends a block of the program's pointers through a socket.
template <>
long handle<"mq_notify">(Call& call) {
  const auto event = load<sigevent>(call.arguments[1]);
  const bool by_thread = event && event->sigev_notify == SIGEV_THREAD;
  return by_thread && the_variant.layouts_differ() ? refuse(call, ENOSYS) : run_once(call);
}

// GETALL and SETALL have an array as long as the set.
template <>
long handle<"all_semaphores">(Call& call) {
  semid_ds set{};
  if (call.records()) sys(SYS_semctl, call.integer(0), 0, IPC_STAT, &set);
  share(call, set.sem_nsems);
  const std::size_t size = set.sem_nsems * sizeof(unsigned short);
  const bool sets = call.integer(2) == SETALL;
  if (sets) {
    check_memory(call, {3}, call.arguments[3], size);
  } else {
    expose_to_kernel(call.replica, call.arguments[3], size);
  }
  const long result = run_once(call);
  if (!sets && result == 0) copy_memory(call, call.arguments[3], size);
  return result;
}

}  // namespace variants
