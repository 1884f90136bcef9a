// The sub-tables: a row for each operation of the calls that do many things.
#include <asm/ioctls.h>
#include <asm/prctl.h>
#include <asm/termbits.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <linux/futex.h>
#include <linux/if_packet.h>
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

#include <algorithm>
#include <cerrno>

#include "interpose/syscalls/notation.h"
#include "interpose/syscalls/table.h"

// Newer than Debian 12's kernel headers.
#ifndef PR_SET_MDWE
#define PR_SET_MDWE 65
#define PR_GET_MDWE 66
#endif

namespace interpose::syscalls {
namespace {

using namespace notation;

constexpr std::uint32_t socket_option(std::uint32_t level, std::uint32_t name) {
  return level << 16 | (name & 0xffff);
}

std::uint32_t selector_of(std::uint32_t number, const Arguments& arguments) {
  switch (number) {
    case SYS_prctl:
    case SYS_arch_prctl:
    case SYS_syslog:
      return arguments[0];
    case SYS_futex:
      return arguments[1] & FUTEX_CMD_MASK;
    case SYS_semctl:
    case SYS_landlock_create_ruleset:
      return arguments[2];
    case SYS_setsockopt:
    case SYS_getsockopt:
      return socket_option(arguments[1], arguments[2]);
    default:
      return arguments[1];
  }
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
// For the many prctls that insist on zeroes in the arguments that they do not use.
constexpr ArgumentList kAllFive = {kSelector, kLong, kLong, kLong, kLong};
constexpr Description kHoldsPointer = refused(ENOPROTOOPT, kOpaqueArguments);

constexpr std::uint32_t NO_FLAGS = 0;
constexpr std::uint32_t SYSLOG_ACTION_READ = 2;
constexpr std::uint32_t SYSLOG_ACTION_READ_ALL = 3;
constexpr std::uint32_t SYSLOG_ACTION_READ_CLEAR = 4;

#define OP(call, name, leaves, ...) \
  {SYS_##call, static_cast<std::uint32_t>(name), #name, leaving(leaves, __VA_ARGS__)}
#define OPTION(call, level, name, leaves, ...) \
  {SYS_##call, socket_option(level, name), #name, leaving(leaves, __VA_ARGS__)}
#define OTHERS(call, leaves, ...) {SYS_##call, kOtherOperations, "", leaving(leaves, __VA_ARGS__)}

// clang-format off
constexpr Operation kRows[] = {
  // Terminals.
  OP(ioctl, TCGETS,          kNothing,        request(out(kTerminalModes))),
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
  OP(ioctl, TIOCGWINSZ,      kNothing,        request(out(kWindowSize))),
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
  OP(ioctl, FIOCLEX,         kDescriptors,    special({kFd, kSelector}, kQuick)),
  OP(ioctl, FIONCLEX,        kDescriptors,    special({kFd, kSelector}, kQuick)),
  // Files and devices.
  OP(ioctl, FIOQSIZE,        kNothing,        request(out(8))),
  OP(ioctl, FIGETBSZ,        kNothing,        request(out(4))),
  OP(ioctl, FICLONE,         kNothing,        special({kFd, kSelector, kFd}, kSensitive)),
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
  OP(ioctl, FIOSETOWN,       kDescriptors,    setting(in(4))),
  OP(ioctl, FIOGETOWN,       kNothing,        request(out(4))),
  OP(ioctl, SIOCSPGRP,       kDescriptors,    setting(in(4))),
  OP(ioctl, SIOCGPGRP,       kNothing,        request(out(4))),
  OP(ioctl, SIOCATMARK,      kNothing,        request(out(4))),
  OP(ioctl, SIOCOUTQNSD,     kNothing,        request(out(4))),
  OP(ioctl, SIOCGSTAMP_OLD,  kNothing,        request(out(kTimeval))),
  OP(ioctl, SIOCGSTAMPNS_OLD, kNothing,        request(out(kTimespec))),
  OP(ioctl, SIOCGIFCONF,     kNothing,        special({kFd, kSelector, shown(kPointer)}, kQuick)),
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
  OTHERS(ioctl,              kNothing,        refused(ENOTTY, kUnknown, {shown(kDecimal), shown(kIoctlRequest), shown(kHex)})),

  OP(fcntl, F_DUPFD,         kDescriptors,    special({kFd, kSelector, kInt}, kQuick | kReturnsDescriptor)),
  OP(fcntl, F_DUPFD_CLOEXEC, kDescriptors,    special({kFd, kSelector, kInt}, kQuick | kReturnsDescriptor)),
  OP(fcntl, F_GETFD,         kNothing,        returning(kDescriptorFlags, request())),
  OP(fcntl, F_SETFD,         kDescriptors,    special({kFd, kSelector, as(kDescriptorFlags)}, kQuick)),
  OP(fcntl, F_GETFL,         kNothing,        returning(kOpenFlags, request())),
  OP(fcntl, F_SETFL,         kNothing,        request(as(kOpenFlags))),
  OP(fcntl, F_GETLK,         kNothing,        request(in_out(kFlock))),
  OP(fcntl, F_SETLK,         kLocks,          setting(in(kFlock))),
  OP(fcntl, F_SETLKW,        kLocks,          request(in(kFlock), kWaits | kSets)),
  OP(fcntl, F_OFD_GETLK,     kNothing,        request(in_out(kFlock))),
  OP(fcntl, F_OFD_SETLK,     kNothing,        setting(in(kFlock))),
  OP(fcntl, F_OFD_SETLKW,    kNothing,        request(in(kFlock), kWaits | kSets)),
  OP(fcntl, F_GETOWN,        kNothing,        request(kUnused, kQuick | kReturnsPid)),
  OP(fcntl, F_SETOWN,        kDescriptors,    setting(kPid)),
  OP(fcntl, F_GETOWN_EX,     kNothing,        request(out(8))),
  OP(fcntl, F_SETOWN_EX,     kDescriptors,    setting(in(8))),
  OP(fcntl, F_GETSIG,        kNothing,        request()),
  OP(fcntl, F_SETSIG,        kNothing,        setting(kInt)),
  OP(fcntl, F_GETLEASE,      kNothing,        request()),
  OP(fcntl, F_SETLEASE,      kDescriptors,    setting(kInt)),
  OP(fcntl, F_NOTIFY,        kNotifications,  request(kInt)),
  OP(fcntl, F_GETPIPE_SZ,    kNothing,        request()),
  OP(fcntl, F_SETPIPE_SZ,    kNothing,        setting(kInt)),
  OP(fcntl, F_GET_SEALS,     kNothing,        request()),
  OP(fcntl, F_ADD_SEALS,     kNothing,        setting(kInt)),
  OP(fcntl, F_GET_RW_HINT,   kNothing,        request(out(8))),
  OP(fcntl, F_SET_RW_HINT,   kNothing,        setting(in(8))),
  OTHERS(fcntl,              kNothing,        refused(EINVAL, kUnknown)),

  OP(prctl, PR_SET_PDEATHSIG,       kDeathSignal,    leader({kSelector, as(kSignalNumber, kLong)}, kQuick)),
  OP(prctl, PR_GET_PDEATHSIG,       kNothing,        leader({kSelector, out(4)}, kQuick)),
  OP(prctl, PR_GET_DUMPABLE,        kNothing,        leader({kSelector}, kQuick)),
  OP(prctl, PR_SET_DUMPABLE,        kSameInAll,      each({kSelector, as(kDumpable, kLong)})),
  OP(prctl, PR_GET_KEEPCAPS,        kNothing,        leader({kSelector}, kQuick)),
  OP(prctl, PR_SET_KEEPCAPS,        kSameInAll,      each({kSelector, kLong}, kSensitive)),
  OP(prctl, PR_GET_TIMING,          kNothing,        leader({kSelector}, kQuick)),
  OP(prctl, PR_SET_TIMING,          kNothing,        leader({kSelector, kLong}, kQuick)),
  OP(prctl, PR_SET_NAME,            kSameInAll,      special({kSelector, shown(kTaskName)}, kQuick)),
  OP(prctl, PR_GET_NAME,            kNothing,        leader({kSelector, out(kTaskName)}, kQuick)),
  OP(prctl, PR_GET_SECCOMP,         kNothing,        leader({kSelector}, kQuick)),
  OP(prctl, PR_SET_SECCOMP,         kFilters,        special({kSelector, kLong, shown(kPointer)}, kQuick | kSensitive)),
  OP(prctl, PR_CAPBSET_READ,        kNothing,        leader({kSelector, as(kCapability, kLong)}, kQuick)),
  OP(prctl, PR_CAPBSET_DROP,        kSameInAll,      each({kSelector, as(kCapability, kLong)}, kSensitive)),
  OP(prctl, PR_GET_TSC,             kNothing,        special({kSelector, kAddress}, kQuick)),
  OP(prctl, PR_SET_TSC,             kSameInAll,      special({kSelector, kInt}, kQuick)),
  OP(prctl, PR_GET_SECUREBITS,      kNothing,        leader({kSelector}, kQuick)),
  OP(prctl, PR_SET_SECUREBITS,      kSameInAll,      each({kSelector, kLong}, kSensitive)),
  OP(prctl, PR_SET_TIMERSLACK,      kRepeated,       leader({kSelector, kLong}, kQuick)),
  OP(prctl, PR_GET_TIMERSLACK,      kNothing,        leader({kSelector}, kQuick)),
  OP(prctl, PR_MCE_KILL,            kRepeated,       leader(kAllFive, kQuick)),
  OP(prctl, PR_MCE_KILL_GET,        kNothing,        leader(kAllFive, kQuick)),
  OP(prctl, PR_SET_MM,              kNothing,        refused(EPERM, kBindsMonitor)),
  OP(prctl, PR_SET_PTRACER,         kRepeated,       leader({kSelector, kLong}, kQuick | kSets)),
  OP(prctl, PR_SET_CHILD_SUBREAPER, kRepeated,       leader({kSelector, kLong}, kQuick)),
  OP(prctl, PR_GET_CHILD_SUBREAPER, kNothing,        leader({kSelector, out(4)}, kQuick)),
  OP(prctl, PR_SET_NO_NEW_PRIVS,    kSameInAll,      each(kAllFive)),
  OP(prctl, PR_GET_NO_NEW_PRIVS,    kNothing,        leader(kAllFive, kQuick)),
  OP(prctl, PR_GET_TID_ADDRESS,     kNothing,        special({kSelector, kAddress}, kQuick)),
  OP(prctl, PR_SET_THP_DISABLE,     kSameInAll,      each(kAllFive)),
  OP(prctl, PR_GET_THP_DISABLE,     kNothing,        leader(kAllFive, kQuick)),
  OP(prctl, PR_CAP_AMBIENT,         kSameInAll,      each(kAllFive, kSensitive)),
  OP(prctl, PR_GET_SPECULATION_CTRL, kNothing,        leader(kAllFive, kQuick)),
  OP(prctl, PR_SET_SPECULATION_CTRL, kRepeated,       leader(kAllFive, kQuick)),
  OP(prctl, PR_SET_SYSCALL_USER_DISPATCH, kNothing,        refused(EINVAL, kBindsMonitor)),
  OP(prctl, PR_SET_MDWE,            kSameInAll,      each(kAllFive)),
  OP(prctl, PR_GET_MDWE,            kNothing,        leader(kAllFive, kQuick)),
  OP(prctl, PR_SET_VMA,             kRepeated,       leader({kSelector, kLong, kAddress, kLong, kString}, kQuick)),
  OTHERS(prctl,                     kNothing,        refused(EINVAL, kUnknown)),

  OP(arch_prctl, ARCH_SET_FS,       kSameInAll,      each({kSelector, kAddress})),
  OP(arch_prctl, ARCH_GET_FS,       kNothing,        each({kSelector, kAddress})),
  OP(arch_prctl, ARCH_SET_GS,       kNothing,        special({kSelector}, kQuick)),
  OP(arch_prctl, ARCH_GET_GS,       kNothing,        special({kSelector, kAddress}, kQuick)),
  OP(arch_prctl, ARCH_GET_CPUID,    kNothing,        special({kSelector}, kQuick)),
  OP(arch_prctl, ARCH_SET_CPUID,    kNothing,        refused(ENODEV, kBindsMonitor)),
  OTHERS(arch_prctl,                kNothing,        refused(EINVAL, kUnknown)),

  OP(futex, FUTEX_WAIT,             kNothing,        leader({kAddress, as(kFutexOperation), as(kUnsigned), timeout(in(kTimespec))}, kWaits)),
  OP(futex, FUTEX_WAKE,             kNothing,        leader({kAddress, as(kFutexOperation), kInt}, kQuick)),
  OP(futex, FUTEX_REQUEUE,          kNothing,        leader({kAddress, as(kFutexOperation), kInt, kInt, kAddress})),
  OP(futex, FUTEX_CMP_REQUEUE,      kNothing,        leader({kAddress, as(kFutexOperation), kInt, kInt, kAddress, kInt})),
  OP(futex, FUTEX_WAKE_OP,          kNothing,        leader({kAddress, as(kFutexOperation), kInt, kInt, out(4), kInt}, kQuick)),
  OP(futex, FUTEX_WAIT_BITSET,      kNothing,        leader({kAddress, as(kFutexOperation), as(kUnsigned), in(kTimespec), kUnused, as(kFutexBits)}, kWaits)),
  OP(futex, FUTEX_WAKE_BITSET,      kNothing,        leader({kAddress, as(kFutexOperation), kInt, kUnused, kUnused, as(kFutexBits)})),
  OP(futex, FUTEX_LOCK_PI,          kSameInAll,      special({kAddress, as(kFutexOperation), kUnused, in(kTimespec)}, kWaits)),
  OP(futex, FUTEX_LOCK_PI2,         kSameInAll,      special({kAddress, as(kFutexOperation), kUnused, in(kTimespec)}, kWaits)),
  OP(futex, FUTEX_TRYLOCK_PI,       kSameInAll,      special({kAddress, as(kFutexOperation)}, kQuick)),
  OP(futex, FUTEX_UNLOCK_PI,        kSameInAll,      special({kAddress, as(kFutexOperation)}, kQuick)),
  OTHERS(futex,                     kNothing,        refused(ENOSYS, kSharedWithKernel)),

  OP(landlock_create_ruleset, NO_FLAGS, kDescriptors, special({kAddress, kLong, kInt}, kQuick | kReturnsDescriptor)),
  OTHERS(landlock_create_ruleset,       kNothing,     special({kAddress, kLong, kInt}, kQuick)),

  OP(epoll_ctl, EPOLL_CTL_DEL,      kDescriptors,    leader({kFd, as(kEpollOperation), kFd}, kQuick)),
  OTHERS(epoll_ctl,                 kDescriptors,    leader({kFd, as(kEpollOperation), kFd, in(kEpollEvent)}, kQuick)),

  // Most socket options are plain bytes. These are the exceptions.
  OPTION(setsockopt, SOL_SOCKET, SO_ATTACH_FILTER,         kNothing, special({kFd, as(kSocketLevel), as(kSocketOption), shown(kPointer), kInt}, kQuick)),
  OPTION(setsockopt, SOL_SOCKET, SO_ATTACH_REUSEPORT_CBPF, kNothing, special({kFd, as(kSocketLevel), as(kSocketOption), shown(kPointer), kInt}, kQuick)),
  OPTION(setsockopt, SOL_SOCKET, SO_BINDTODEVICE,          kNothing, special({kFd, as(kSocketLevel), as(kSocketOption), shown(kPointer), kInt}, kQuick)),
  OPTION(setsockopt, SOL_TCP,    TCP_CONGESTION,           kNothing, special({kFd, as(kSocketLevel), as(kSocketOption), shown(kPointer), kInt}, kQuick)),
  OPTION(setsockopt, SOL_IP,     MCAST_JOIN_GROUP,         kNothing, set_option(in(kGroupRequest))),
  OPTION(setsockopt, SOL_IP,     MCAST_LEAVE_GROUP,        kNothing, set_option(in(kGroupRequest))),
  OPTION(setsockopt, SOL_IP,     MCAST_JOIN_SOURCE_GROUP,  kNothing, set_option(in(kGroupSourceRequest))),
  OPTION(setsockopt, SOL_IP,     MCAST_LEAVE_SOURCE_GROUP, kNothing, set_option(in(kGroupSourceRequest))),
  OPTION(setsockopt, SOL_IPV6,   MCAST_JOIN_GROUP,         kNothing, set_option(in(kGroupRequest))),
  OPTION(setsockopt, SOL_IPV6,   MCAST_LEAVE_GROUP,        kNothing, set_option(in(kGroupRequest))),
  OPTION(setsockopt, SOL_IPV6,   MCAST_JOIN_SOURCE_GROUP,  kNothing, set_option(in(kGroupSourceRequest))),
  OPTION(setsockopt, SOL_IPV6,   MCAST_LEAVE_SOURCE_GROUP, kNothing, set_option(in(kGroupSourceRequest))),
  OPTION(setsockopt, SOL_PACKET, PACKET_RX_RING,           kNothing, refused(ENOPROTOOPT, kSharedWithKernel)),
  OPTION(setsockopt, SOL_PACKET, PACKET_TX_RING,           kNothing, refused(ENOPROTOOPT, kSharedWithKernel)),
  OTHERS(setsockopt,                kNothing,        kUsualSocketOption),
  OPTION(getsockopt, SOL_SOCKET, SO_GET_FILTER,            kNothing, kHoldsPointer),
  OPTION(getsockopt, SOL_TCP,    TCP_ZEROCOPY_RECEIVE,     kNothing, kHoldsPointer),
  OTHERS(getsockopt,                kNothing,        leader({kFd, as(kSocketLevel), as(kSocketOption), as(kOptionValue, out_sized(4))}, kQuick)),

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
  OP(semctl, GETALL,       kNothing,        special({kInt, kUnused, kSelector}, kQuick)),
  OP(semctl, SETALL,       kSemaphoreUndo,  special({kInt, kUnused, kSelector}, kQuick | kSensitive)),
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

constexpr std::uint64_t key_of(const Operation& row) {
  return std::uint64_t{row.number} << 32 | row.selector;
}

constexpr auto kSorted = [] {
  auto rows = std::to_array(kRows);
  std::ranges::sort(rows, {}, key_of);
  return rows;
}();

static_assert(std::ranges::adjacent_find(kSorted, {}, key_of) == kSorted.end());

// A hash table of one more than each row's index. After a system call the caches and the branch
// predictor are cold, and a binary search would take longer than the rest of the call's handling.
using Buckets = std::array<std::uint16_t, 1024>;

constexpr std::size_t bucket_of(std::uint64_t key) {
  return (key * 0x9e3779b97f4a7c15 >> 40) % Buckets().size();
}

constexpr Buckets kBuckets = [] {
  Buckets buckets{};
  for (std::size_t i = 0; i < kSorted.size(); ++i) {
    std::size_t at = bucket_of(key_of(kSorted[i]));
    while (buckets[at] != 0) at = (at + 1) % buckets.size();
    buckets[at] = i + 1;
  }
  return buckets;
}();

// 0 if there is none.
std::size_t row_number(std::uint32_t number, std::uint32_t selector) {
  const std::uint64_t key = std::uint64_t{number} << 32 | selector;
  std::size_t at = bucket_of(key);
  while (kBuckets[at] != 0 && key_of(kSorted[kBuckets[at] - 1]) != key)
    at = (at + 1) % kBuckets.size();
  return kBuckets[at];
}

}  // namespace

std::span<const Operation> all_operations() { return kSorted; }

const Operation& find_operation(std::uint32_t number, const Arguments& arguments) {
  const std::size_t row = row_number(number, selector_of(number, arguments));
  return kSorted[(row != 0 ? row : row_number(number, kOtherOperations)) - 1];
}

}  // namespace interpose::syscalls
