// An outside suite agrees: stress-ng's stressors of system calls pass their own checks under mvx.
// Left out are those that meet a limit in docs/limits.md: they depend on their addresses, pass
// uninitialised bytes to the kernel, or need ptrace, %gs or CLONE_SIGHAND without CLONE_THREAD.
#include <catch2/catch.hpp>
#include <string>

#include "tests/harness/checks.h"

namespace mvx::test {
namespace {

TEST_CASE("stress-ng's stressors verify") {
  const std::string stressor = GENERATE(
      "access", "affinity", "alarm", "bad-altstack", "bigheap", "brk", "cap", "chmod", "chown",
      "clock", "clone", "close", "context", "copy-file", "daemon", "dentry", "dir", "dirdeep",
      "dirmany", "dnotify", "dup", "dynlib", "enosys", "env", "epoll", "eventfd", "exit-group",
      "fault", "fcntl", "fifo", "file-ioctl", "filename", "flock", "fork", "fstat", "full", "futex",
      "get", "getdent", "getrandom", "hrtimers", "itimer", "kill", "lease", "locka", "lockf",
      "lockofd", "membarrier", "mincore", "mknod", "mlock", "mmapaddr", "mprotect", "mq", "msg",
      "msync", "munmap", "mutex", "nanosleep", "nice", "null", "open", "personality", "pidfd",
      "pipe", "poll", "pthread", "pty", "rename", "resched", "rlimit", "schedpolicy", "seal",
      "seek", "sendfile", "session", "shm", "sigabrt", "sigchld", "sigfd", "sigfpe", "signal",
      "signest", "sigpending", "sigq", "sigrt", "sigsegv", "sigsuspend", "sigtrap", "sleep",
      "sockfd", "sockpair", "spawn", "splice", "switch", "sysinfo", "tee", "timer", "timerfd",
      "touch", "tsc", "urandom", "utime", "vdso", "vfork", "wait", "x86syscall", "xattr", "zero",
      "zombie");
  const Scratch scratch;
  const Words program =
      Concat({{"stress-ng", "--" + stressor, "1", "--" + stressor + "-ops", "5", "--verify"},
              {"--timeout", "20", "--epoll-domain", "unix", "--temp-path", scratch.work()}});
  const RunResult result = RunUnderMvx(scratch, {}, program);
  const auto is_unsupported = [](const Outcome& outcome) {
    return (outcome.out + outcome.err).find("No stress workers invoked") != std::string::npos;
  };
  if (is_unsupported(result.outcome) && is_unsupported(scratch.Run(program)))
    return Skip("stress-ng has no " + stressor + " stressor for this machine");
  INFO(result);
  CHECK(result.outcome.status == 0);
  CHECK_THAT(result.outcome.out + result.outcome.err,
             Catch::Contains(" successful run completed") && !Catch::Contains("fail:") &&
                 !Catch::Contains("mvx:"));
  CheckFollowersKeptUp(result);
}

}  // namespace
}  // namespace mvx::test
