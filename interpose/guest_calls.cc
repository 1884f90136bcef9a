#include "interpose/guest_calls.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <new>

#include "interpose/address_map.h"
#include "interpose/handler.h"
#include "interpose/lock.h"
#include "interpose/program_memory.h"
#include "interpose/protection.h"

namespace interpose {
namespace {

constinit std::array<AddressMap::Node, 8192> storage{};
constinit AddressMap memory(storage);
constinit Lock memory_lock;
constinit HiddenDescriptors* descriptors = nullptr;

long map(syscalls::Arguments arguments) {
  auto& [address, size, protection, flags, file, offset] = arguments;
  if ((flags & MAP_FIXED) == 0) {
    address = memory.find_room(guest_range(), align_up(size), kPageSize).value_or(0);
    flags |= MAP_FIXED;
  }
  if (size > kAddressLimit || !guest_range().contains(pages_of(address, size)) ||
      !memory.has_room())
    return -ENOMEM;
  const long result = map_pages({address, address + size}, static_cast<int>(protection),
                                static_cast<int>(flags), static_cast<int>(file), offset);
  if (!failed(result)) memory.assign(pages_of(address, size), {});
  return result;
}

long unmap(Address address, std::size_t size) {
  if (!guest_range().contains(pages_of(address, size)) || !memory.has_room()) return -EINVAL;
  const long result = sys(SYS_munmap, address, size);
  if (!failed(result)) memory.erase(pages_of(address, size));
  return result;
}

void hide_pair(Address place) {
  std::array ends = load<std::array<int, 2>>(place).value_or(std::array{-1, -1});
  for (int& end : ends) end = descriptors->hide_for_guest(end);
  store(place, ends);
}

long make_plainly(std::uint32_t number, const syscalls::Arguments& arguments) {
  const auto [a, b, c, d, e, f] = arguments;
  if (number == SYS_close) descriptors->forget_for_guest(static_cast<int>(a));
  const long result = sys(number, a, b, c, d, e, f);
  if (failed(result) || number == SYS_dup2 || number == SYS_dup3) return result;
  if (number == SYS_pipe || number == SYS_pipe2 || number == SYS_socketpair)
    hide_pair(number == SYS_socketpair ? d : a);
  return syscalls::describe(number, arguments).has(syscalls::kReturnsDescriptor)
             ? descriptors->hide_for_guest(static_cast<int>(result))
             : result;
}

}  // namespace

long call_for_guest(Thread& thread, std::uint32_t number, const syscalls::Arguments& arguments) {
  switch (number) {
    case SYS_mmap:
    case SYS_munmap: {
      memory_lock.lock();
      const long result = number == SYS_mmap ? map(arguments) : unmap(arguments[0], arguments[1]);
      memory_lock.unlock();
      return result;
    }
    case SYS_mprotect:
      return protect_pages({arguments[0], arguments[0] + arguments[1]},
                           static_cast<int>(arguments[2]));
    case SYS_brk:  // It never moves, so malloc uses mmap.
    case SYS_rt_sigaction:
    case SYS_rt_sigprocmask:
    case SYS_sigaltstack:
    case SYS_set_robust_list:
      return 0;
    case SYS_set_tid_address:
      return thread.real_tid;
    case SYS_tgkill:
      if (arguments[2] == SIGABRT) fail("a plugin has aborted");
      [[fallthrough]];
    case SYS_mremap:
    case SYS_shmat:
    case SYS_rseq:
    case SYS_clone3:
    case SYS_fork:
    case SYS_vfork:
    case SYS_execve:
    case SYS_execveat:
      return -ENOSYS;
    default:
      return make_plainly(number, arguments);
  }
}

void reset_guest_resources(Process& process) {
  sys(SYS_munmap, guest_range().start, guest_range().size());
  new (&memory) AddressMap(storage);
  new (&memory_lock) Lock;
  descriptors = &process.hidden;
  descriptors->close_all_of_guest();
}

}  // namespace interpose
