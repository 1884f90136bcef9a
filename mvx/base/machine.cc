#include "mvx/base/machine.h"

#include <asm/prctl.h>
#include <cpuid.h>
#include <fmt/format.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <sys/wait.h>

#include <filesystem>
#include <sstream>

#include "mvx/base/error.h"
#include "mvx/base/event_loop.h"
#include "mvx/base/outer_filter.h"
#include "mvx/base/shared_file.h"
#include "mvx/base/system.h"

namespace mvx {
namespace {

struct Feature {
  std::string_view name;
  bool (*present)();
  bool essential;
  std::string_view without;
};

bool has_call_dispatch() {
  return prctl(PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_OFF, 0, 0, 0) == 0;
}

bool has_counter_trap() { return prctl(PR_SET_TSC, PR_TSC_ENABLE) == 0; }

bool has_pidfd() { return !is_fatal(SYS_pidfd_open) && open_pidfd(getpid()).valid(); }

bool has_xsave() { return __builtin_cpu_supports("xsave") != 0; }

// That of another pid namespace would describe the wrong processes.
bool has_proc() {
  std::error_code missing;
  return std::filesystem::read_symlink("/proc/self", missing) == std::to_string(getpid());
}

bool has_executable_memfd() {
  return !is_fatal(SYS_memfd_create) && make_executable_memfd("mvx-probe").valid();
}

bool has_process_map() {
  unsigned size = 0;
  return prctl(PR_SET_MM, PR_SET_MM_MAP_SIZE, &size, 0, 0) == 0;
}

bool has_protection_keys() {
  std::array<unsigned, 4> words{};
  return __get_cpuid_count(7, 0, words.data(), &words[1], &words[2], &words[3]) != 0 &&
         (words[2] & bit_OSPKE) != 0;
}

std::pair<int, int> kernel_version() {
  utsname names{};
  uname(&names);
  std::pair<int, int> version;
  char dot = 0;
  std::istringstream(names.release) >> version.first >> dot >> version.second;
  return version;
}

// A seccomp filter may kill for these calls, so a child makes them.
bool may_use_protection_keys() {
  std::array<int, 2> ends{};
  if (pipe(ends.data()) != 0) return false;
  const Descriptor reader(ends[0]);
  Descriptor writer(ends[1]);
  const pid_t child = fork();
  if (child == 0) {
    prctl(PR_SET_DUMPABLE, 0);
    void* page = mmap(nullptr, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    const int key = pkey_alloc(0, 0);
    if (key > 0 && pkey_mprotect(page, 1, PROT_READ | PROT_EXEC, key) == 0)
      write_fully(writer.get(), "x");
    _exit(0);
  }
  writer = {};
  if (child > 0) waitpid(child, nullptr, 0);
  char mark = 0;
  return read(reader.get(), &mark, 1) == 1;
}

constexpr Feature kFeatures[] = {
    {"Syscall User Dispatch", has_call_dispatch, true,
     "mvx needs Linux 5.11 or later, and a seccomp policy that allows this prctl"},
    {"RDTSC trap", has_counter_trap, true, "mvx needs a seccomp policy that allows PR_SET_TSC"},
    {"pidfd_open", has_pidfd, true, "mvx needs a seccomp policy that allows it"},
    {"XSAVE", has_xsave, true, "mvx needs a CPU that has it"},
    {"/proc", has_proc, true, "mvx needs it mounted, for its own pid namespace"},
    {"Executable memfd", has_executable_memfd, false,
     "the monitor runs from an unnamed file in the temporary folder"},
    {"CPUID faulting", can_trap_cpuid, false,
     "RDRAND and RDSEED cannot be hidden, so a program that uses them diverges; OpenSSL is told "
     "not to, through OPENSSL_ia32cap"},
    {"seccomp filters", can_confine, false,
     "followers are not confined, and recordings are not replayed"},
    {"io_uring", EventLoop::can_use_io_uring, false,
     "the coordinator uses poll, at no cost to the program"},
    {"PR_SET_MM_MAP", has_process_map, false,
     "ps shows three arguments of mvx's after the program's, and a program cannot change its "
     "title"},
};

std::string names_of_fatal_calls(bool essential) {
  std::vector<std::string_view> names;
  for (const FatalCall& call : fatal_calls()) {
    if (call.is_essential == essential) names.push_back(call.name);
  }
  return fmt::format("{}", fmt::join(names, " "));
}

std::string what_to_allow(const std::string& names) {
  return fmt::format(
      "the seccomp filter forbids calls that mvx needs; allow them, in systemd with "
      "`SystemCallFilter={}`",
      names);
}

}  // namespace

void require_essentials() {
  if (const std::string names = names_of_fatal_calls(true); !names.empty())
    throw Error(what_to_allow(names));

  for (const Feature& feature : kFeatures) {
    if (feature.essential && !feature.present())
      throw Error("{} is not available: {}", feature.name, feature.without);
  }
}

// Allowing the instruction, as it already is, fails only where it cannot be forbidden.
bool can_trap_cpuid() { return syscall(SYS_arch_prctl, ARCH_SET_CPUID, 1) == 0; }

bool can_confine() {
  const long result = is_fatal(SYS_seccomp)
                          ? prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, nullptr)
                          : syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, nullptr);
  return result != 0 && errno == EFAULT;
}

std::string_view obstacle_to_isolation() {
  if (!has_protection_keys()) return "the processor or the kernel has no protection keys";
  // An earlier one writes a signal frame with the rights of the code that it interrupts.
  if (kernel_version() < std::pair(6, 12)) return "it needs Linux 6.12 or later";
  if (!may_use_protection_keys())
    return "a policy of this process forbids protection keys, or making memory executable";
  return {};
}

int run_doctor() {
  bool usable = true;
  for (const Feature& feature : kFeatures) {
    const bool present = feature.present();
    usable &= present || !feature.essential;
    fmt::print("{:<23}{}\n", feature.name,
               present ? "yes" : fmt::format("no: {}", feature.without));
  }
  const std::string_view obstacle = obstacle_to_isolation();
  fmt::print("{:<23}{}\n", "Isolation", obstacle.empty() ? "yes" : fmt::format("no: {}", obstacle));
  const std::string needed = names_of_fatal_calls(true);
  const std::string wanted = names_of_fatal_calls(false);
  usable &= needed.empty();
  fmt::print("{:<23}{}\n", "Calls allowed",
             !needed.empty() ? "no: " + what_to_allow(needed)
             : wanted.empty()
                 ? "yes"
                 : "no: the seccomp filter forbids these, which mvx does without: " + wanted);
  fmt::print("\nmvx {} run on this machine.\n", usable ? "can" : "cannot");
  return usable ? 0 : kFailureStatus;
}

}  // namespace mvx
