#include "mvx/base/outer_filter.h"

#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <span>

#include "mvx/base/descriptor.h"

namespace mvx {
namespace {

// The calls of mvx's own that the program may not need, and a filter therefore not allow.
// clang-format off
#define NEEDS(name) FatalCall{#name, SYS_##name, true}
#define WANTS(name) FatalCall{#name, SYS_##name, false}
constexpr FatalCall kCalls[] = {
    NEEDS(bind), NEEDS(close_range), NEEDS(epoll_create1), NEEDS(epoll_ctl), NEEDS(execveat),
    NEEDS(faccessat2), NEEDS(fallocate), NEEDS(fchmod), NEEDS(fstatfs), NEEDS(ftruncate),
    NEEDS(listen), NEEDS(accept4), NEEDS(madvise), NEEDS(memfd_create), NEEDS(mremap),
    NEEDS(pidfd_open), NEEDS(pidfd_send_signal), NEEDS(pipe2), NEEDS(pwrite64), NEEDS(recvmsg),
    NEEDS(sendmsg), NEEDS(setsid), NEEDS(setsockopt), NEEDS(sigaltstack), NEEDS(signalfd4),
    NEEDS(socket), NEEDS(socketpair), NEEDS(tgkill), NEEDS(timer_create), NEEDS(timer_delete),
    NEEDS(timer_settime), NEEDS(rt_sigqueueinfo), NEEDS(rt_tgsigqueueinfo),
    WANTS(capget), WANTS(capset), WANTS(fgetxattr), WANTS(getpriority), WANTS(io_uring_enter),
    WANTS(io_uring_setup), WANTS(ioprio_get), WANTS(ioprio_set), WANTS(mincore), WANTS(mlock),
    WANTS(mlock2), WANTS(sched_getaffinity), WANTS(sched_getattr), WANTS(sched_getscheduler),
    WANTS(sched_setaffinity), WANTS(sched_setattr), WANTS(seccomp), WANTS(setrlimit),
};
#undef NEEDS
#undef WANTS
// clang-format on

// Returns how many of the calls a child has survived. With these arguments none of them does
// anything.
std::size_t count_survived(std::span<const FatalCall> calls) {
  std::array<int, 2> ends{};
  if (pipe(ends.data()) != 0) return calls.size();
  const Descriptor reader(ends[0]);
  Descriptor writer(ends[1]);
  const pid_t child = fork();
  if (child == 0) {
    prctl(PR_SET_DUMPABLE, 0);
    for (const FatalCall& call : calls) {
      syscall(call.number, -1L, -1L, -1L, -1L, -1L, -1L);
      write_fully(writer.get(), "x");
    }
    _exit(0);
  }
  writer = {};
  if (child < 0) return calls.size();
  waitpid(child, nullptr, 0);
  std::array<char, std::size(kCalls)> marks{};
  return std::max<ssize_t>(read(reader.get(), marks.data(), marks.size()), 0);
}

std::vector<FatalCall> find_fatal_calls() {
  std::vector<FatalCall> found;
  if (prctl(PR_GET_SECCOMP) <= 0) return found;
  for (std::span<const FatalCall> rest = kCalls; !rest.empty();) {
    rest = rest.subspan(count_survived(rest));
    if (rest.empty()) break;
    found.push_back(rest.front());
    rest = rest.subspan(1);
  }
  return found;
}

}  // namespace

const std::vector<FatalCall>& fatal_calls() {
  static const std::vector<FatalCall> calls = find_fatal_calls();
  return calls;
}

bool is_fatal(long number) {
  return std::ranges::count(fatal_calls(), number, &FatalCall::number) != 0;
}

}  // namespace mvx
