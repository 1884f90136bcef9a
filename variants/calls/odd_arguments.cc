// Ordinary calls of the leader's with one argument that the table has no word for.
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/fs.h>
#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <algorithm>

#include "interpose/program_memory.h"
#include "variants/calls/handlers.h"
#include "variants/exchange.h"
#include "variants/failover/pids.h"
#include "variants/mapped_stores.h"

namespace variants {
namespace {

using interpose::address_of;
using interpose::load;

long list_interfaces(Call& call) {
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

}  // namespace

long handle_ioctl(Call& call) {
  if (call.amount(1) == FIOCLEX || call.amount(1) == FIONCLEX) return handle_close_on_exec(call);
  return call.amount(1) == FICLONE ? handle_transfer(call, 0, -EOPNOTSUPP) : list_interfaces(call);
}

long handle_setsockopt(Call& call) {
  const int option = call.integer(2);
  if (call.integer(1) == SOL_SOCKET &&
      (option == SO_ATTACH_FILTER || option == SO_ATTACH_REUSEPORT_CBPF)) {
    const sock_fprog program = load<sock_fprog>(call.arguments[3]).value_or(sock_fprog{});
    check_memory(call, {3}, address_of(program.filter), program.len * sizeof(sock_filter));
  } else {
    // A name, in a buffer that may be longer.
    check_string(call, 3, call.arguments[3], std::min<std::size_t>(call.amount(4), IFNAMSIZ));
  }
  return run_once(call);
}

// The header's version says how much data there is.
long handle_capabilities(Call& call) {
  const bool old = load<std::uint32_t>(call.arguments[0]) == _LINUX_CAPABILITY_VERSION_1;
  const std::size_t size = (old ? 1 : 2) * sizeof(__user_cap_data_struct);
  if (call.number == SYS_capget) {
    expose_to_kernel(call.replica, call.arguments[1], size);
    const long result = run_once(call);
    if (result == 0) copy_memory(call, call.arguments[1], size);
    return result;
  }
  check_memory(call, {1}, call.arguments[1], size);
  // The header may name the caller by the leader's pid.
  __user_cap_header_struct own =
      load<__user_cap_header_struct>(call.arguments[0]).value_or(__user_cap_header_struct{});
  own.pid = 0;
  if (call.replica.follows() || pids_are_aliased()) call.real[0] = address_of(&own);
  return run_in_each(call);
}

long handle_mq_open(Call& call) {
  // The two limits in struct mq_attr.
  if ((call.integer(1) & O_CREAT) != 0 && call.arguments[3] != 0) {
    check_memory(call, {3}, call.arguments[3] + sizeof(long), 2 * sizeof(long));
  }
  return run_once(call);
}

// With SIGEV_THREAD the kernel sends a block of the program's pointers through a socket.
long handle_mq_notify(Call& call) {
  const auto event = load<sigevent>(call.arguments[1]);
  const bool by_thread = event && event->sigev_notify == SIGEV_THREAD;
  return by_thread && the_variant.layouts_differ() ? share_result(call, -ENOSYS) : run_once(call);
}

}  // namespace variants
