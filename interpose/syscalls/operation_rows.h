// The sub-tables: a row for each operation of the calls that do many things.
#pragma once

#include <asm/ioctls.h>
#include <asm/prctl.h>
#include <asm/termbits.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <linux/futex.h>
#include <linux/if_packet.h>
#include <linux/kcmp.h>
#include <linux/random.h>
#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <sys/msg.h>
#include <sys/prctl.h>
#include <sys/sem.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <cerrno>

#include "interpose/syscalls/notation.h"
#include "interpose/syscalls/table.h"

namespace interpose::syscalls::notation {

constexpr std::uint32_t socket_option(std::uint32_t level, std::uint32_t name) {
  return level << 16 | (name & 0xffff);
}

// A request on a descriptor, as ioctl and fcntl take it.
constexpr Description request(Argument argument = kUnused, Traits traits = kQuick) {
  return leader({kFd, kSelector, argument}, traits);
}
constexpr Description change(Argument argument = kUnused) { return request(argument, kSensitive); }
constexpr Description setting(Argument argument) { return request(argument, kQuick | kSets); }
constexpr Description ipc_control(Argument argument = kUnused) {
  return leader({kInt, kSelector, argument}, kQuick | kSensitive);
}
constexpr Description semaphore_control(Argument argument = kUnused) {
  return leader({kInt, kInt, kSelector, argument}, kQuick | kSensitive);
}
constexpr Description set_option(Argument argument, Traits traits = kQuick) {
  return leader({kFd, as(kSocketLevel), as(kSocketOption), argument, kInt}, traits);
}
constexpr Description set_option(Handler handler) {
  return special(handler, set_option(shown(kPointer)).arguments, kQuick);
}
constexpr Description get_option(Argument argument) {
  return leader({kFd, as(kSocketLevel), as(kSocketOption), as(kOptionValue, argument)}, kQuick);
}
// For the many prctls that insist on zeroes in the arguments that they do not use.
inline constexpr ArgumentList kAllFive = {kSelector, kLong, kLong, kLong, kLong};
inline constexpr Description kHoldsPointer = refused(ENOPROTOOPT, kOpaqueArguments);

inline constexpr std::uint32_t ARCH_CET_STATUS = 0x3001;
inline constexpr std::uint32_t ARCH_SHADOW_STACK_ENABLE = 0x5001;
inline constexpr std::uint32_t IPT_SO_SET_REPLACE = 64;
inline constexpr std::uint32_t NO_FLAGS = 0;
inline constexpr std::uint32_t SYSLOG_ACTION_READ = 2;
inline constexpr std::uint32_t SYSLOG_ACTION_READ_ALL = 3;
inline constexpr std::uint32_t SYSLOG_ACTION_READ_CLEAR = 4;

#define OP(call, name, leaves, ...) \
  {SYS_##call, static_cast<std::uint32_t>(name), #name, row(leaves, __VA_ARGS__)}
#define OPTION(call, level, name, leaves, ...) \
  {SYS_##call, socket_option(level, name), #name, row(leaves, __VA_ARGS__)}
#define OTHERS(call, leaves, ...) {SYS_##call, kOtherOperations, "", row(leaves, __VA_ARGS__)}

// clang-format off
inline constexpr Operation kOperations[] = {
  // Terminals.
  OP(ioctl, TCGETS,          kNothing,        request(out(kTerminalModes)), Action::kQueryTerminal, CallClass::kProbe),
  OP(ioctl, TCSETS,          kNothing,        change(in(kTermios))),
  OP(ioctl, TCSETSW,         kNothing,        change(in(kTermios))),
  OP(ioctl, TCSETSF,         kNothing,        change(in(kTermios))),
  OP(ioctl, TCGETS2,         kNothing,        request(out(44))),
  OP(ioctl, TCSETS2,         kNothing,        change(in(kTermios2))),
  OP(ioctl, TCSETSW2,        kNothing,        change(in(kTermios2))),
  OP(ioctl, TCSETSF2,        kNothing,        change(in(kTermios2))),
  OP(ioctl, TCGETA,          kNothing,        request(out(18))),
  OP(ioctl, TCSETA,          kNothing,        change(in(17))),
  OP(ioctl, TCSETAW,         kNothing,        change(in(17))),
  OP(ioctl, TCSETAF,         kNothing,        change(in(17))),
  OP(ioctl, TIOCGLCKTRMIOS,  kNothing,        request(out(kTerminalModes))),
  OP(ioctl, TIOCSLCKTRMIOS,  kNothing,        change(in(kTermios))),
  OP(ioctl, TIOCGSOFTCAR,    kNothing,        request(out(4))),
  OP(ioctl, TIOCSSOFTCAR,    kNothing,        change(in(4))),
  OP(ioctl, TIOCSBRK,        kNothing,        change()),
  OP(ioctl, TIOCCBRK,        kNothing,        change()),
  OP(ioctl, TCSBRK,          kNothing,        change(kInt)),
  OP(ioctl, TCSBRKP,         kNothing,        change(kInt)),
  OP(ioctl, TCXONC,          kNothing,        change(kInt)),
  OP(ioctl, TCFLSH,          kNothing,        change(kInt)),
  OP(ioctl, TIOCEXCL,        kNothing,        change()),
  OP(ioctl, TIOCNXCL,        kNothing,        change()),
  OP(ioctl, TIOCGEXCL,       kNothing,        request(out(4))),
  OP(ioctl, TIOCSCTTY,       kTerminal,       change(kInt)),
  OP(ioctl, TIOCNOTTY,       kTerminal,       change()),
  OP(ioctl, TIOCGPGRP,       kNothing,        request(out(4))),
  OP(ioctl, TIOCSPGRP,       kTerminal,       change(in(4))),
  OP(ioctl, TIOCGSID,        kNothing,        request(out(4))),
  OP(ioctl, TIOCOUTQ,        kNothing,        request(out(4))),
  OP(ioctl, TIOCSTI,         kNothing,        change(in(1))),
  OP(ioctl, TIOCGWINSZ,      kNothing,        request(out(kWindowSize)), Action::kQueryTerminal, CallClass::kProbe),
  OP(ioctl, TIOCSWINSZ,      kNothing,        change(in(kWindowSize))),
  OP(ioctl, TIOCMGET,        kNothing,        request(out(4))),
  OP(ioctl, TIOCMSET,        kNothing,        change(in(4))),
  OP(ioctl, TIOCMBIS,        kNothing,        change(in(4))),
  OP(ioctl, TIOCMBIC,        kNothing,        change(in(4))),
  OP(ioctl, TIOCPKT,         kNothing,        change(in(4))),
  OP(ioctl, TIOCGPKT,        kNothing,        request(out(4))),
  OP(ioctl, TIOCGETD,        kNothing,        request(out(4))),
  OP(ioctl, TIOCSETD,        kNothing,        change(in(4))),
  OP(ioctl, TIOCGPTN,        kNothing,        request(out(4))),
  OP(ioctl, TIOCSPTLCK,      kNothing,        change(in(4))),
  OP(ioctl, TIOCGPTLCK,      kNothing,        request(out(4))),
  OP(ioctl, TIOCGPTPEER,     kDescriptors,    request(as(kHex), kReturnsDescriptor)),
  OP(ioctl, TIOCGDEV,        kNothing,        request(out(4))),
  OP(ioctl, TIOCSIG,         kNothing,        change(kInt)),
  // Any descriptor.
  OP(ioctl, FIONREAD,        kNothing,        request(out(4))),
  OP(ioctl, FIONBIO,         kNothing,        request(in(4))),
  OP(ioctl, FIOASYNC,        kDescriptors,    request(in(4))),
  OP(ioctl, FIOCLEX,         kDescriptors,    special("close_on_exec", {kFd, kSelector}, kQuick)),
  OP(ioctl, FIONCLEX,        kDescriptors,    special("close_on_exec", {kFd, kSelector}, kQuick)),
  // Files and devices.
  OP(ioctl, FIOQSIZE,        kNothing,        request(out(8))),
  OP(ioctl, FIGETBSZ,        kNothing,        request(out(4))),
  OP(ioctl, FICLONE,         kNothing,        leader({kTargetFd, kSelector, kFd}, kSensitive), FallbackError{EOPNOTSUPP}),
  OP(ioctl, FS_IOC_GETFLAGS, kNothing,        request(out(4))),
  OP(ioctl, FS_IOC_SETFLAGS, kNothing,        change(in(4))),
  OP(ioctl, FS_IOC_GETVERSION, kNothing,        request(out(4))),
  OP(ioctl, FS_IOC_FSGETXATTR, kNothing,        request(out(28))),
  OP(ioctl, BLKGETSIZE,      kNothing,        request(out(8))),
  OP(ioctl, BLKGETSIZE64,    kNothing,        request(out(8))),
  OP(ioctl, BLKSSZGET,       kNothing,        request(out(4))),
  OP(ioctl, BLKPBSZGET,      kNothing,        request(out(4))),
  OP(ioctl, BLKROGET,        kNothing,        request(out(4))),
  OP(ioctl, RNDGETENTCNT,    kNothing,        request(out(4))),
  // Sockets.
  OP(ioctl, FIOSETOWN,       kDescriptors,    setting(as(Purpose::kOwner, in(4)))),
  OP(ioctl, FIOGETOWN,       kNothing,        request(as(Purpose::kOwner, out(4)))),
  OP(ioctl, SIOCSPGRP,       kDescriptors,    setting(as(Purpose::kOwner, in(4)))),
  OP(ioctl, SIOCGPGRP,       kNothing,        request(as(Purpose::kOwner, out(4)))),
  OP(ioctl, SIOCATMARK,      kNothing,        request(out(4))),
  OP(ioctl, SIOCOUTQNSD,     kNothing,        request(out(4))),
  OP(ioctl, SIOCGSTAMP_OLD,  kNothing,        request(out(kTimeval))),
  OP(ioctl, SIOCGSTAMPNS_OLD, kNothing,        request(out(kTimespec))),
  OP(ioctl, SIOCGIFCONF,     kNothing,        special("list_interfaces", {kFd, kSelector, shown(kPointer)}, kQuick)),
  OP(ioctl, SIOCGIFNAME,     kNothing,        request(out(20))),
  OP(ioctl, SIOCGIFINDEX,    kNothing,        request(in_out(kInterfaceName))),
  OP(ioctl, SIOCGIFFLAGS,    kNothing,        request(in_out(kInterfaceName))),
  OP(ioctl, SIOCGIFADDR,     kNothing,        request(in_out(kInterfaceName))),
  OP(ioctl, SIOCGIFDSTADDR,  kNothing,        request(in_out(kInterfaceName))),
  OP(ioctl, SIOCGIFBRDADDR,  kNothing,        request(in_out(kInterfaceName))),
  OP(ioctl, SIOCGIFNETMASK,  kNothing,        request(in_out(kInterfaceName))),
  OP(ioctl, SIOCGIFMETRIC,   kNothing,        request(in_out(kInterfaceName))),
  OP(ioctl, SIOCGIFMTU,      kNothing,        request(in_out(kInterfaceName))),
  OP(ioctl, SIOCGIFHWADDR,   kNothing,        request(in_out(kInterfaceName))),
  OP(ioctl, SIOCGIFTXQLEN,   kNothing,        request(in_out(kInterfaceName))),
  OP(ioctl, SIOCGIFMAP,      kNothing,        request(in_out(kInterfaceName))),
  OTHERS(ioctl,              kNothing,        refused(ENOTTY, kUnknown, {shown(kDecimal), shown(kIoctlRequest), shown(kHex)}), CallClass::kStrict),

  OP(fcntl, F_DUPFD,         kDescriptors,    special("dup_from", {kFd, kSelector, kInt}, kQuick | kReturnsDescriptor), Action::kDuplicate),
  OP(fcntl, F_DUPFD_CLOEXEC, kDescriptors,    special("dup_from", {kFd, kSelector, kInt}, kQuick | kReturnsDescriptor), Action::kDuplicate),
  OP(fcntl, F_GETFD,         kNothing,        returning(kDescriptorFlags, request()), Action::kControl, CallClass::kProbe),
  OP(fcntl, F_SETFD,         kDescriptors,    special("set_descriptor_flags", {kFd, kSelector, as(kDescriptorFlags)}, kQuick), Action::kSetDescriptorFlags),
  OP(fcntl, F_GETFL,         kNothing,        returning(kOpenFlags, request()), Action::kControl, CallClass::kProbe),
  OP(fcntl, F_SETFL,         kNothing,        request(as(kOpenFlags)), Action::kControl),
  OP(fcntl, F_GETLK,         kNothing,        request(as(Purpose::kLockOwner, in_out(kFlock))), Action::kControl),
  OP(fcntl, F_SETLK,         kLocks,          setting(in(kFlock)), Action::kLockFile),
  OP(fcntl, F_SETLKW,        kLocks,          request(in(kFlock), kWaits | kSets), Action::kLockFile),
  OP(fcntl, F_OFD_GETLK,     kNothing,        request(as(Purpose::kLockOwner, in_out(kFlock))), Action::kControl),
  OP(fcntl, F_OFD_SETLK,     kNothing,        setting(in(kFlock)), Action::kLockFile),
  OP(fcntl, F_OFD_SETLKW,    kNothing,        request(in(kFlock), kWaits | kSets), Action::kLockFile),
  OP(fcntl, F_GETOWN,        kNothing,        request(), Action::kControl, Returns::kAnyPid),
  OP(fcntl, F_SETOWN,        kDescriptors,    setting(kPid), Action::kControl),
  OP(fcntl, F_GETOWN_EX,     kNothing,        request(as(Purpose::kOwner, out(8))), Action::kControl),
  OP(fcntl, F_SETOWN_EX,     kDescriptors,    setting(as(Purpose::kOwner, in(8))), Action::kControl),
  OP(fcntl, F_GETSIG,        kNothing,        request(), Action::kControl),
  OP(fcntl, F_SETSIG,        kNothing,        setting(kInt), Action::kControl),
  OP(fcntl, F_GETLEASE,      kNothing,        request(), Action::kControl),
  OP(fcntl, F_SETLEASE,      kDescriptors,    setting(kInt), Action::kLockFile),
  OP(fcntl, F_NOTIFY,        kNotifications,  request(kInt), Action::kControl),
  OP(fcntl, F_GETPIPE_SZ,    kNothing,        request(), Action::kControl),
  OP(fcntl, F_SETPIPE_SZ,    kNothing,        setting(kInt), Action::kControl),
  OP(fcntl, F_GET_SEALS,     kNothing,        request(), Action::kControl),
  OP(fcntl, F_ADD_SEALS,     kNothing,        setting(kInt), Action::kControl),
  OP(fcntl, F_GET_RW_HINT,   kNothing,        request(out(8)), Action::kControl),
  OP(fcntl, F_SET_RW_HINT,   kNothing,        setting(in(8)), Action::kControl),
  OP(fcntl, F_DUPFD_QUERY,   kNothing,        request(kFd), Action::kControl, kLater),
  OP(fcntl, F_CREATED_QUERY, kNothing,        request(), Action::kControl, kLater),
  OTHERS(fcntl,              kNothing,        refused(EINVAL, kUnknown), Action::kControl, CallClass::kStrict),

  OP(prctl, PR_SET_PDEATHSIG,       kDeathSignal,    leader({kSelector, as(kSignalNumber, kLong)}, kQuick)),
  OP(prctl, PR_GET_PDEATHSIG,       kNothing,        leader({kSelector, out(4)}, kQuick)),
  OP(prctl, PR_GET_DUMPABLE,        kNothing,        leader({kSelector}, kQuick), CallClass::kProbe),
  OP(prctl, PR_SET_DUMPABLE,        kSameInAll,      each({kSelector, as(kDumpable, kLong)}), Action::kSetDumpable),
  OP(prctl, PR_GET_KEEPCAPS,        kNothing,        leader({kSelector}, kQuick)),
  OP(prctl, PR_SET_KEEPCAPS,        kSameInAll,      each({kSelector, kLong}, kSensitive | kChangesContext)),
  OP(prctl, PR_GET_TIMING,          kNothing,        leader({kSelector}, kQuick)),
  OP(prctl, PR_SET_TIMING,          kNothing,        leader({kSelector, kLong}, kQuick)),
  OP(prctl, PR_SET_NAME,            kSameInAll,      special("set_name", {kSelector, shown(kTaskName)}, kQuick), CallClass::kOwn),
  OP(prctl, PR_GET_NAME,            kNothing,        leader({kSelector, out(kTaskName)}, kQuick), CallClass::kProbe),
  OP(prctl, PR_GET_SECCOMP,         kNothing,        leader({kSelector}, kQuick)),
  OP(prctl, PR_SET_SECCOMP,         kFilters,        special("prctl_seccomp", {kSelector, kLong, shown(kPointer)}, kQuick | kSensitive | kChangesContext), Action::kSeccomp),
  OP(prctl, PR_CAPBSET_READ,        kNothing,        leader({kSelector, as(kCapability, kLong)}, kQuick), CallClass::kProbe),
  OP(prctl, PR_CAPBSET_DROP,        kSameInAll,      each({kSelector, as(kCapability, kLong)}, kSensitive | kChangesContext)),
  OP(prctl, PR_GET_TSC,             kNothing,        special("get_counter_mode", {kSelector, kAddress}, kQuick)),
  OP(prctl, PR_SET_TSC,             kSameInAll,      special("set_counter_mode", {kSelector, kInt}, kQuick), Action::kSetCounterMode),
  OP(prctl, PR_GET_SECUREBITS,      kNothing,        leader({kSelector}, kQuick)),
  OP(prctl, PR_SET_SECUREBITS,      kSameInAll,      each({kSelector, kLong}, kSensitive | kChangesContext)),
  OP(prctl, PR_SET_TIMERSLACK,      kRepeated,       leader({kSelector, kLong}, kQuick), CallClass::kOwn),
  OP(prctl, PR_GET_TIMERSLACK,      kNothing,        leader({kSelector}, kQuick)),
  OP(prctl, PR_MCE_KILL,            kRepeated,       leader(kAllFive, kQuick)),
  OP(prctl, PR_MCE_KILL_GET,        kNothing,        leader(kAllFive, kQuick)),
  OP(prctl, PR_SET_MM,              kNothing,        refused(EPERM, kBindsMonitor), CallClass::kStrict),
  OP(prctl, PR_SET_PTRACER,         kRepeated,       leader({kSelector, kLong}, kQuick | kSets)),
  OP(prctl, PR_SET_CHILD_SUBREAPER, kRepeated,       leader({kSelector, kLong}, kQuick)),
  OP(prctl, PR_GET_CHILD_SUBREAPER, kNothing,        leader({kSelector, out(4)}, kQuick)),
  OP(prctl, PR_SET_NO_NEW_PRIVS,    kSameInAll,      each(kAllFive, kChangesContext)),
  OP(prctl, PR_GET_NO_NEW_PRIVS,    kNothing,        leader(kAllFive, kQuick), CallClass::kProbe),
  OP(prctl, PR_GET_TID_ADDRESS,     kNothing,        special("get_tid_address", {kSelector, kAddress}, kQuick)),
  OP(prctl, PR_SET_THP_DISABLE,     kSameInAll,      each(kAllFive), CallClass::kOwn),
  OP(prctl, PR_GET_THP_DISABLE,     kNothing,        leader(kAllFive, kQuick), CallClass::kProbe),
  OP(prctl, PR_CAP_AMBIENT,         kSameInAll,      each(kAllFive, kSensitive | kChangesContext)),
  OP(prctl, PR_GET_SPECULATION_CTRL, kNothing,        leader(kAllFive, kQuick)),
  OP(prctl, PR_SET_SPECULATION_CTRL, kRepeated,       leader(kAllFive, kQuick)),
  OP(prctl, PR_SET_SYSCALL_USER_DISPATCH, kNothing,        refused(EINVAL, kBindsMonitor), CallClass::kStrict),
  OP(prctl, PR_SET_MDWE,            kSameInAll,      each(kAllFive)),
  OP(prctl, PR_GET_MDWE,            kNothing,        leader(kAllFive, kQuick)),
  OP(prctl, PR_SET_VMA,             kRepeated,       leader({kSelector, kLong, kAddress, kLong, kString}, kQuick), CallClass::kOwn),
  OP(prctl, PR_SET_IO_FLUSHER, kRepeated,       leader(kAllFive, kQuick), kLater),
  OP(prctl, PR_GET_IO_FLUSHER, kNothing,        leader(kAllFive, kQuick), kLater),
  OP(prctl, PR_SET_MEMORY_MERGE, kRepeated,       leader(kAllFive, kQuick), kLater),
  OP(prctl, PR_GET_MEMORY_MERGE, kNothing,        leader(kAllFive, kQuick), kLater),
  OP(prctl, PR_TASK_PERF_EVENTS_DISABLE, kNothing,        leader({kSelector}, kQuick), kLater),
  OP(prctl, PR_TASK_PERF_EVENTS_ENABLE, kNothing,        leader({kSelector}, kQuick), kLater),
  OTHERS(prctl,                     kNothing,        refused(EINVAL, kUnknown), CallClass::kStrict),

  OP(arch_prctl, ARCH_SET_FS,       kSameInAll,      each({kSelector, kAddress}), CallClass::kOwn),
  OP(arch_prctl, ARCH_GET_FS,       kNothing,        each({kSelector, kAddress}), CallClass::kOwn),
  OP(arch_prctl, ARCH_SET_GS,       kNothing,        special("set_gs", {kSelector}, kQuick), CallClass::kOwn),
  OP(arch_prctl, ARCH_GET_GS,       kNothing,        special("get_gs", {kSelector, kAddress}, kQuick), CallClass::kOwn),
  OP(arch_prctl, ARCH_GET_CPUID,    kNothing,        special("get_cpuid", {kSelector}, kQuick), CallClass::kOwn),
  OP(arch_prctl, ARCH_SET_CPUID,    kNothing,        refused(ENODEV, kBindsMonitor)),
  OP(arch_prctl, ARCH_CET_STATUS, kNothing,        refused(EINVAL, kBindsMonitor), kProbedByLibc),
  OP(arch_prctl, ARCH_SHADOW_STACK_ENABLE, kNothing,        refused(EINVAL, kBindsMonitor), kProbedByLibc),
  OTHERS(arch_prctl,                kNothing,        refused(EINVAL, kUnknown)),

  OP(futex, FUTEX_WAIT,             kNothing,        leader({kAddress, as(kFutexOperation), as(kUnsigned), timeout(in(kTimespec))}, kWaits), Action::kFutex, CallClass::kSleep),
  OP(futex, FUTEX_WAKE,             kNothing,        leader({kAddress, as(kFutexOperation), kInt}, kQuick), Action::kFutex, CallClass::kWake),
  OP(futex, FUTEX_REQUEUE,          kNothing,        leader({kAddress, as(kFutexOperation), kInt, kInt, kAddress}), Action::kFutex, CallClass::kWake),
  OP(futex, FUTEX_CMP_REQUEUE,      kNothing,        leader({kAddress, as(kFutexOperation), kInt, kInt, kAddress, kInt}), Action::kFutex, CallClass::kWake),
  OP(futex, FUTEX_WAKE_OP,          kNothing,        leader({kAddress, as(kFutexOperation), kInt, kInt, out(4), kInt}, kQuick), Action::kFutex),
  OP(futex, FUTEX_WAIT_BITSET,      kNothing,        leader({kAddress, as(kFutexOperation), as(kUnsigned), in(kTimespec), kUnused, as(kFutexBits)}, kWaits), Action::kFutex, CallClass::kSleep),
  OP(futex, FUTEX_WAKE_BITSET,      kNothing,        leader({kAddress, as(kFutexOperation), kInt, kUnused, kUnused, as(kFutexBits)}), Action::kFutex, CallClass::kWake),
  OP(futex, FUTEX_LOCK_PI,          kSameInAll,      special("priority_futex", {kAddress, as(kFutexOperation), kUnused, in(kTimespec)}, kWaits), Action::kFutex),
  OP(futex, FUTEX_LOCK_PI2,         kSameInAll,      special("priority_futex", {kAddress, as(kFutexOperation), kUnused, in(kTimespec)}, kWaits), Action::kFutex),
  OP(futex, FUTEX_TRYLOCK_PI,       kSameInAll,      special("priority_futex", {kAddress, as(kFutexOperation)}, kQuick), Action::kFutex),
  OP(futex, FUTEX_UNLOCK_PI,        kSameInAll,      special("priority_futex", {kAddress, as(kFutexOperation)}, kQuick), Action::kFutex),
  OTHERS(futex,                     kNothing,        refused(ENOSYS, kSharedWithKernel), CallClass::kStrict),

  OP(landlock_create_ruleset, NO_FLAGS, kDescriptors, special("landlock_ruleset", {kAddress, kLong, kInt}, kQuick | kReturnsDescriptor), Action::kLandlock),
  OTHERS(landlock_create_ruleset,       kNothing,     special("landlock_ruleset", {kAddress, kLong, kInt}, kQuick), Action::kLandlock),

  OP(kcmp, KCMP_FILE,               kNothing,        leader({kPid, kPid, kSelector, kInt, kInt}, kQuick)),
  OP(kcmp, KCMP_EPOLL_TFD,          kNothing,        leader({kPid, kPid, kSelector, kInt, in(12)}, kQuick)),
  OTHERS(kcmp,                      kNothing,        leader({kPid, kPid, kSelector}, kQuick)),

  OP(epoll_ctl, EPOLL_CTL_DEL,      kDescriptors,    leader({kFd, as(kEpollOperation), kFd}, kQuick), Action::kWatch),
  OTHERS(epoll_ctl,                 kDescriptors,    leader({kFd, as(kEpollOperation), kFd, in(kEpollEvent)}, kQuick), Action::kWatch),

  // Most socket options are plain bytes. These are the exceptions.
  OPTION(setsockopt, SOL_SOCKET, SO_ATTACH_FILTER,         kNothing, set_option("attach_filter")),
  OPTION(setsockopt, SOL_SOCKET, SO_ATTACH_REUSEPORT_CBPF, kNothing, set_option("attach_filter")),
  OPTION(setsockopt, SOL_SOCKET, SO_BINDTODEVICE,          kNothing, set_option("set_option_to_name")),
  OPTION(setsockopt, SOL_TCP,    TCP_CONGESTION,           kNothing, set_option("set_option_to_name")),
  OPTION(setsockopt, SOL_IP,     MCAST_JOIN_GROUP,         kNothing, set_option(in(kGroupRequest))),
  OPTION(setsockopt, SOL_IP,     MCAST_LEAVE_GROUP,        kNothing, set_option(in(kGroupRequest))),
  OPTION(setsockopt, SOL_IP,     MCAST_JOIN_SOURCE_GROUP,  kNothing, set_option(in(kGroupSourceRequest))),
  OPTION(setsockopt, SOL_IP,     MCAST_LEAVE_SOURCE_GROUP, kNothing, set_option(in(kGroupSourceRequest))),
  OPTION(setsockopt, SOL_IPV6,   MCAST_JOIN_GROUP,         kNothing, set_option(in(kGroupRequest))),
  OPTION(setsockopt, SOL_IPV6,   MCAST_LEAVE_GROUP,        kNothing, set_option(in(kGroupRequest))),
  OPTION(setsockopt, SOL_IPV6,   MCAST_JOIN_SOURCE_GROUP,  kNothing, set_option(in(kGroupSourceRequest))),
  OPTION(setsockopt, SOL_IPV6,   MCAST_LEAVE_SOURCE_GROUP, kNothing, set_option(in(kGroupSourceRequest))),
  OPTION(setsockopt, SOL_IP,     IPT_SO_SET_REPLACE,       kNothing, set_option("replace_firewall_table"), kLater),
  OPTION(setsockopt, SOL_IPV6,   IPT_SO_SET_REPLACE,       kNothing, set_option("replace_firewall_table"), kLater),
  OPTION(setsockopt, SOL_PACKET, PACKET_RX_RING,           kNothing, refused(ENOPROTOOPT, kSharedWithKernel)),
  OPTION(setsockopt, SOL_PACKET, PACKET_TX_RING,           kNothing, refused(ENOPROTOOPT, kSharedWithKernel)),
  // It is not quick, since uncorking a socket sends its data.
  OTHERS(setsockopt,                kNothing,        set_option(as(kOptionValue, in_array(4)), kFrequent)),
  OPTION(getsockopt, SOL_SOCKET, SO_PEERCRED,              kNothing, get_option(as(Purpose::kPeerCredentials, out_sized(4))), CallClass::kProbe),
  OPTION(getsockopt, SOL_SOCKET, SO_GET_FILTER,            kNothing, kHoldsPointer, CallClass::kProbe),
  OPTION(getsockopt, SOL_TCP,    TCP_ZEROCOPY_RECEIVE,     kNothing, kHoldsPointer, CallClass::kProbe),
  OTHERS(getsockopt,                kNothing,        get_option(out_sized(4)), CallClass::kProbe),

  OP(shmctl, IPC_RMID,     kNothing,        ipc_control()),
  OP(shmctl, IPC_SET,      kNothing,        ipc_control(in(kIpcPermissions))),
  OP(shmctl, IPC_STAT,     kNothing,        ipc_control(out(sizeof(shmid_ds)))),
  OP(shmctl, IPC_INFO,     kNothing,        ipc_control(out(sizeof(shminfo)))),
  OP(shmctl, SHM_LOCK,     kNothing,        ipc_control()),
  OP(shmctl, SHM_UNLOCK,   kNothing,        ipc_control()),
  OP(shmctl, SHM_STAT,     kNothing,        ipc_control(out(sizeof(shmid_ds)))),
  OP(shmctl, SHM_STAT_ANY, kNothing,        ipc_control(out(sizeof(shmid_ds)))),
  OP(shmctl, SHM_INFO,     kNothing,        ipc_control(out(sizeof(shm_info)))),
  OTHERS(shmctl,           kNothing,        refused(EINVAL, kUnknown)),

  OP(msgctl, IPC_RMID,     kNothing,        ipc_control()),
  OP(msgctl, IPC_SET,      kNothing,        ipc_control(in(kQueueSettings))),
  OP(msgctl, IPC_STAT,     kNothing,        ipc_control(out(sizeof(msqid_ds)))),
  OP(msgctl, IPC_INFO,     kNothing,        ipc_control(out(sizeof(msginfo)))),
  OP(msgctl, MSG_STAT,     kNothing,        ipc_control(out(sizeof(msqid_ds)))),
  OP(msgctl, MSG_STAT_ANY, kNothing,        ipc_control(out(sizeof(msqid_ds)))),
  OP(msgctl, MSG_INFO,     kNothing,        ipc_control(out(sizeof(msginfo)))),
  OTHERS(msgctl,           kNothing,        refused(EINVAL, kUnknown)),

  OP(semctl, IPC_RMID,     kSemaphoreUndo,  semaphore_control()),
  OP(semctl, IPC_SET,      kNothing,        semaphore_control(in(kIpcPermissions))),
  OP(semctl, IPC_STAT,     kNothing,        semaphore_control(out(sizeof(semid_ds)))),
  OP(semctl, IPC_INFO,     kNothing,        semaphore_control(out(sizeof(seminfo)))),
  OP(semctl, SEM_STAT,     kNothing,        semaphore_control(out(sizeof(semid_ds)))),
  OP(semctl, SEM_STAT_ANY, kNothing,        semaphore_control(out(sizeof(semid_ds)))),
  OP(semctl, SEM_INFO,     kNothing,        semaphore_control(out(sizeof(seminfo)))),
  OP(semctl, GETPID,       kNothing,        semaphore_control()),
  OP(semctl, GETVAL,       kNothing,        semaphore_control()),
  OP(semctl, GETNCNT,      kNothing,        semaphore_control()),
  OP(semctl, GETZCNT,      kNothing,        semaphore_control()),
  OP(semctl, SETVAL,       kSemaphoreUndo,  semaphore_control(kInt)),
  OP(semctl, GETALL,       kNothing,        special("all_semaphores", {kInt, kUnused, kSelector}, kQuick)),
  OP(semctl, SETALL,       kSemaphoreUndo,  special("all_semaphores", {kInt, kUnused, kSelector}, kQuick | kSensitive)),
  OTHERS(semctl,           kNothing,        refused(EINVAL, kUnknown)),

  OP(syslog, SYSLOG_ACTION_READ,       kNothing,        leader({kSelector, filled(2), kInt}, kWaits | kSensitive)),
  OP(syslog, SYSLOG_ACTION_READ_ALL,   kNothing,        leader({kSelector, filled(2), kInt})),
  OP(syslog, SYSLOG_ACTION_READ_CLEAR, kNothing,        leader({kSelector, filled(2), kInt}, kSensitive)),
  OTHERS(syslog,                       kNothing,        leader({kSelector, kUnused, kInt}, kSensitive)),
};
// clang-format on

#undef OP
#undef OPTION
#undef OTHERS

}  // namespace interpose::syscalls::notation
