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
constexpr Description ipc_control(Argument argument = kUnused) {
  return leader({kInt, kSelector, argument}, kQuick | kSensitive);
}
constexpr Description semaphore_control(Argument argument = kUnused) {
  return leader({kInt, kInt, kSelector, argument}, kQuick | kSensitive);
}
// For the many prctls that insist on zeroes in the arguments that they do not use.
constexpr ArgumentList kAllFive = {kSelector, kLong, kLong, kLong, kLong};
constexpr Description kHoldsPointer = refused(ENOPROTOOPT, kOpaqueArguments);

constexpr std::uint32_t SYSLOG_ACTION_READ = 2;
constexpr std::uint32_t SYSLOG_ACTION_READ_ALL = 3;
constexpr std::uint32_t SYSLOG_ACTION_READ_CLEAR = 4;

#define OP(call, name, ...) {SYS_##call, static_cast<std::uint32_t>(name), #name, __VA_ARGS__}
#define OPTION(call, level, name, ...) {SYS_##call, socket_option(level, name), #name, __VA_ARGS__}
#define OTHERS(call, ...) {SYS_##call, kOtherOperations, "", __VA_ARGS__}

// clang-format off
constexpr Operation kRows[] = {
  // Terminals.
  OP(ioctl, TCGETS,          request(out(kTerminalModes))),
  OP(ioctl, TCSETS,          change(in(kTermios))),
  OP(ioctl, TCSETSW,         change(in(kTermios))),
  OP(ioctl, TCSETSF,         change(in(kTermios))),
  OP(ioctl, TCGETS2,         request(out(44))),
  OP(ioctl, TCSETS2,         change(in(kTermios2))),
  OP(ioctl, TCSETSW2,        change(in(kTermios2))),
  OP(ioctl, TCSETSF2,        change(in(kTermios2))),
  OP(ioctl, TCGETA,          request(out(18))),
  OP(ioctl, TCSETA,          change(in(17))),
  OP(ioctl, TCSETAW,         change(in(17))),
  OP(ioctl, TCSETAF,         change(in(17))),
  OP(ioctl, TIOCGLCKTRMIOS,  request(out(kTerminalModes))),
  OP(ioctl, TIOCSLCKTRMIOS,  change(in(kTermios))),
  OP(ioctl, TIOCGSOFTCAR,    request(out(4))),
  OP(ioctl, TIOCSSOFTCAR,    change(in(4))),
  OP(ioctl, TIOCSBRK,        change()),
  OP(ioctl, TIOCCBRK,        change()),
  OP(ioctl, TCSBRK,          change(kInt)),
  OP(ioctl, TCSBRKP,         change(kInt)),
  OP(ioctl, TCXONC,          change(kInt)),
  OP(ioctl, TCFLSH,          change(kInt)),
  OP(ioctl, TIOCEXCL,        change()),
  OP(ioctl, TIOCNXCL,        change()),
  OP(ioctl, TIOCGEXCL,       request(out(4))),
  OP(ioctl, TIOCSCTTY,       change(kInt)),
  OP(ioctl, TIOCNOTTY,       change()),
  OP(ioctl, TIOCGPGRP,       request(out(4))),
  OP(ioctl, TIOCSPGRP,       change(in(4))),
  OP(ioctl, TIOCGSID,        request(out(4))),
  OP(ioctl, TIOCOUTQ,        request(out(4))),
  OP(ioctl, TIOCSTI,         change(in(1))),
  OP(ioctl, TIOCGWINSZ,      request(out(kWindowSize))),
  OP(ioctl, TIOCSWINSZ,      change(in(kWindowSize))),
  OP(ioctl, TIOCMGET,        request(out(4))),
  OP(ioctl, TIOCMSET,        change(in(4))),
  OP(ioctl, TIOCMBIS,        change(in(4))),
  OP(ioctl, TIOCMBIC,        change(in(4))),
  OP(ioctl, TIOCPKT,         change(in(4))),
  OP(ioctl, TIOCGPKT,        request(out(4))),
  OP(ioctl, TIOCGETD,        request(out(4))),
  OP(ioctl, TIOCSETD,        change(in(4))),
  OP(ioctl, TIOCGPTN,        request(out(4))),
  OP(ioctl, TIOCSPTLCK,      change(in(4))),
  OP(ioctl, TIOCGPTLCK,      request(out(4))),
  OP(ioctl, TIOCGPTPEER,     request(as(kHex), kReturnsDescriptor)),
  OP(ioctl, TIOCGDEV,        request(out(4))),
  OP(ioctl, TIOCSIG,         change(kInt)),
  // Any descriptor.
  OP(ioctl, FIONREAD,        request(out(4))),
  OP(ioctl, FIONBIO,         request(in(4))),
  OP(ioctl, FIOASYNC,        request(in(4))),
  OP(ioctl, FIOCLEX,         request()),
  OP(ioctl, FIONCLEX,        request()),
  // Files and devices.
  OP(ioctl, FIOQSIZE,        request(out(8))),
  OP(ioctl, FIGETBSZ,        request(out(4))),
  OP(ioctl, FICLONE,         special({kFd, kSelector, kFd}, kSensitive)),
  OP(ioctl, FS_IOC_GETFLAGS, request(out(4))),
  OP(ioctl, FS_IOC_SETFLAGS, change(in(4))),
  OP(ioctl, FS_IOC_GETVERSION, request(out(4))),
  OP(ioctl, FS_IOC_FSGETXATTR, request(out(28))),
  OP(ioctl, BLKGETSIZE,      request(out(8))),
  OP(ioctl, BLKGETSIZE64,    request(out(8))),
  OP(ioctl, BLKSSZGET,       request(out(4))),
  OP(ioctl, BLKPBSZGET,      request(out(4))),
  OP(ioctl, BLKROGET,        request(out(4))),
  OP(ioctl, RNDGETENTCNT,    request(out(4))),
  // Sockets.
  OP(ioctl, FIOSETOWN,       request(in(4))),
  OP(ioctl, FIOGETOWN,       request(out(4))),
  OP(ioctl, SIOCSPGRP,       request(in(4))),
  OP(ioctl, SIOCGPGRP,       request(out(4))),
  OP(ioctl, SIOCATMARK,      request(out(4))),
  OP(ioctl, SIOCOUTQNSD,     request(out(4))),
  OP(ioctl, SIOCGSTAMP_OLD,  request(out(kTimeval))),
  OP(ioctl, SIOCGSTAMPNS_OLD, request(out(kTimespec))),
  OP(ioctl, SIOCGIFCONF,     special({kFd, kSelector, shown(kPointer)}, kQuick)),
  OP(ioctl, SIOCGIFNAME,     request(out(20))),
  OP(ioctl, SIOCGIFINDEX,    request(in_out(kInterfaceName))),
  OP(ioctl, SIOCGIFFLAGS,    request(in_out(kInterfaceName))),
  OP(ioctl, SIOCGIFADDR,     request(in_out(kInterfaceName))),
  OP(ioctl, SIOCGIFDSTADDR,  request(in_out(kInterfaceName))),
  OP(ioctl, SIOCGIFBRDADDR,  request(in_out(kInterfaceName))),
  OP(ioctl, SIOCGIFNETMASK,  request(in_out(kInterfaceName))),
  OP(ioctl, SIOCGIFMETRIC,   request(in_out(kInterfaceName))),
  OP(ioctl, SIOCGIFMTU,      request(in_out(kInterfaceName))),
  OP(ioctl, SIOCGIFHWADDR,   request(in_out(kInterfaceName))),
  OP(ioctl, SIOCGIFTXQLEN,   request(in_out(kInterfaceName))),
  OP(ioctl, SIOCGIFMAP,      request(in_out(kInterfaceName))),
  OTHERS(ioctl,              refused(ENOTTY, kUnknown, {shown(kDecimal), shown(kIoctlRequest), shown(kHex)})),

  OP(fcntl, F_DUPFD,         special({kFd, kSelector, kInt}, kQuick | kReturnsDescriptor)),
  OP(fcntl, F_DUPFD_CLOEXEC, special({kFd, kSelector, kInt}, kQuick | kReturnsDescriptor)),
  OP(fcntl, F_GETFD,         returning(kDescriptorFlags, request())),
  OP(fcntl, F_SETFD,         request(as(kDescriptorFlags))),
  OP(fcntl, F_GETFL,         returning(kOpenFlags, request())),
  OP(fcntl, F_SETFL,         request(as(kOpenFlags))),
  OP(fcntl, F_GETLK,         request(in_out(kFlock))),
  OP(fcntl, F_SETLK,         request(in(kFlock))),
  OP(fcntl, F_SETLKW,        request(in(kFlock), kWaits)),
  OP(fcntl, F_OFD_GETLK,     request(in_out(kFlock))),
  OP(fcntl, F_OFD_SETLK,     request(in(kFlock))),
  OP(fcntl, F_OFD_SETLKW,    request(in(kFlock), kWaits)),
  OP(fcntl, F_GETOWN,        request(kUnused, kQuick | kReturnsPid)),
  OP(fcntl, F_SETOWN,        request(kPid)),
  OP(fcntl, F_GETOWN_EX,     request(out(8))),
  OP(fcntl, F_SETOWN_EX,     request(in(8))),
  OP(fcntl, F_GETSIG,        request()),
  OP(fcntl, F_SETSIG,        request(kInt)),
  OP(fcntl, F_GETLEASE,      request()),
  OP(fcntl, F_SETLEASE,      request(kInt)),
  OP(fcntl, F_NOTIFY,        request(kInt)),
  OP(fcntl, F_GETPIPE_SZ,    request()),
  OP(fcntl, F_SETPIPE_SZ,    request(kInt)),
  OP(fcntl, F_GET_SEALS,     request()),
  OP(fcntl, F_ADD_SEALS,     request(kInt)),
  OP(fcntl, F_GET_RW_HINT,   request(out(8))),
  OP(fcntl, F_SET_RW_HINT,   request(in(8))),
  OTHERS(fcntl,              refused(EINVAL, kUnknown)),

  OP(prctl, PR_SET_PDEATHSIG,       leader({kSelector, as(kSignalNumber, kLong)}, kQuick)),
  OP(prctl, PR_GET_PDEATHSIG,       leader({kSelector, out(4)}, kQuick)),
  OP(prctl, PR_GET_DUMPABLE,        leader({kSelector}, kQuick)),
  OP(prctl, PR_SET_DUMPABLE,        each({kSelector, as(kDumpable, kLong)})),
  OP(prctl, PR_GET_KEEPCAPS,        leader({kSelector}, kQuick)),
  OP(prctl, PR_SET_KEEPCAPS,        each({kSelector, kLong}, kSensitive)),
  OP(prctl, PR_GET_TIMING,          leader({kSelector}, kQuick)),
  OP(prctl, PR_SET_TIMING,          leader({kSelector, kLong}, kQuick)),
  OP(prctl, PR_SET_NAME,            special({kSelector, shown(kTaskName)}, kQuick)),
  OP(prctl, PR_GET_NAME,            leader({kSelector, out(kTaskName)}, kQuick)),
  OP(prctl, PR_GET_SECCOMP,         leader({kSelector}, kQuick)),
  OP(prctl, PR_SET_SECCOMP,         refused(EINVAL, kBindsMonitor)),
  OP(prctl, PR_CAPBSET_READ,        leader({kSelector, as(kCapability, kLong)}, kQuick)),
  OP(prctl, PR_CAPBSET_DROP,        each({kSelector, as(kCapability, kLong)}, kSensitive)),
  OP(prctl, PR_GET_TSC,             special({kSelector, kAddress}, kQuick)),
  OP(prctl, PR_SET_TSC,             special({kSelector, kInt}, kQuick)),
  OP(prctl, PR_GET_SECUREBITS,      leader({kSelector}, kQuick)),
  OP(prctl, PR_SET_SECUREBITS,      each({kSelector, kLong}, kSensitive)),
  OP(prctl, PR_SET_TIMERSLACK,      leader({kSelector, kLong}, kQuick)),
  OP(prctl, PR_GET_TIMERSLACK,      leader({kSelector}, kQuick)),
  OP(prctl, PR_MCE_KILL,            leader(kAllFive, kQuick)),
  OP(prctl, PR_MCE_KILL_GET,        leader(kAllFive, kQuick)),
  OP(prctl, PR_SET_MM,              refused(EPERM, kBindsMonitor)),
  OP(prctl, PR_SET_PTRACER,         leader({kSelector, kLong}, kQuick)),
  OP(prctl, PR_SET_CHILD_SUBREAPER, leader({kSelector, kLong}, kQuick)),
  OP(prctl, PR_GET_CHILD_SUBREAPER, leader({kSelector, out(4)}, kQuick)),
  OP(prctl, PR_SET_NO_NEW_PRIVS,    each(kAllFive)),
  OP(prctl, PR_GET_NO_NEW_PRIVS,    leader(kAllFive, kQuick)),
  OP(prctl, PR_GET_TID_ADDRESS,     special({kSelector, kAddress}, kQuick)),
  OP(prctl, PR_SET_THP_DISABLE,     each(kAllFive)),
  OP(prctl, PR_GET_THP_DISABLE,     leader(kAllFive, kQuick)),
  OP(prctl, PR_CAP_AMBIENT,         each(kAllFive, kSensitive)),
  OP(prctl, PR_GET_SPECULATION_CTRL, leader(kAllFive, kQuick)),
  OP(prctl, PR_SET_SPECULATION_CTRL, leader(kAllFive, kQuick)),
  OP(prctl, PR_SET_SYSCALL_USER_DISPATCH, refused(EINVAL, kBindsMonitor)),
  OP(prctl, PR_SET_MDWE,            each(kAllFive)),
  OP(prctl, PR_GET_MDWE,            leader(kAllFive, kQuick)),
  OP(prctl, PR_SET_VMA,             leader({kSelector, kLong, kAddress, kLong, kString}, kQuick)),
  OTHERS(prctl,                     refused(EINVAL, kUnknown)),

  OP(arch_prctl, ARCH_SET_FS,       each({kSelector, kAddress})),
  OP(arch_prctl, ARCH_GET_FS,       each({kSelector, kAddress})),
  OP(arch_prctl, ARCH_SET_GS,       special({kSelector}, kQuick)),
  OP(arch_prctl, ARCH_GET_GS,       special({kSelector, kAddress}, kQuick)),
  OP(arch_prctl, ARCH_GET_CPUID,    special({kSelector}, kQuick)),
  OP(arch_prctl, ARCH_SET_CPUID,    refused(ENODEV, kBindsMonitor)),
  OTHERS(arch_prctl,                refused(EINVAL, kUnknown)),

  OP(futex, FUTEX_WAIT,             leader({kAddress, as(kFutexOperation), as(kUnsigned), in(kTimespec)}, kWaits)),
  OP(futex, FUTEX_WAKE,             leader({kAddress, as(kFutexOperation), kInt}, kQuick)),
  OP(futex, FUTEX_REQUEUE,          leader({kAddress, as(kFutexOperation), kInt, kInt, kAddress})),
  OP(futex, FUTEX_CMP_REQUEUE,      leader({kAddress, as(kFutexOperation), kInt, kInt, kAddress, kInt})),
  OP(futex, FUTEX_WAKE_OP,          leader({kAddress, as(kFutexOperation), kInt, kInt, out(4), kInt}, kQuick)),
  OP(futex, FUTEX_WAIT_BITSET,      leader({kAddress, as(kFutexOperation), as(kUnsigned), in(kTimespec), kUnused, as(kFutexBits)}, kWaits)),
  OP(futex, FUTEX_WAKE_BITSET,      leader({kAddress, as(kFutexOperation), kInt, kUnused, kUnused, as(kFutexBits)})),
  OP(futex, FUTEX_LOCK_PI,          special({kAddress, as(kFutexOperation), kUnused, in(kTimespec)}, kWaits)),
  OP(futex, FUTEX_LOCK_PI2,         special({kAddress, as(kFutexOperation), kUnused, in(kTimespec)}, kWaits)),
  OP(futex, FUTEX_TRYLOCK_PI,       special({kAddress, as(kFutexOperation)}, kQuick)),
  OP(futex, FUTEX_UNLOCK_PI,        special({kAddress, as(kFutexOperation)}, kQuick)),
  OTHERS(futex,                     refused(ENOSYS, kSharedWithKernel)),

  OP(epoll_ctl, EPOLL_CTL_DEL,      leader({kFd, as(kEpollOperation), kFd}, kQuick)),
  OTHERS(epoll_ctl,                 leader({kFd, as(kEpollOperation), kFd, in(kEpollEvent)}, kQuick)),

  // Most socket options are plain bytes. These are the exceptions.
  OPTION(setsockopt, SOL_SOCKET, SO_ATTACH_FILTER,         special({kFd, as(kSocketLevel), as(kSocketOption), shown(kPointer), kInt}, kQuick)),
  OPTION(setsockopt, SOL_SOCKET, SO_ATTACH_REUSEPORT_CBPF, special({kFd, as(kSocketLevel), as(kSocketOption), shown(kPointer), kInt}, kQuick)),
  OPTION(setsockopt, SOL_SOCKET, SO_BINDTODEVICE,          special({kFd, as(kSocketLevel), as(kSocketOption), shown(kPointer), kInt}, kQuick)),
  OPTION(setsockopt, SOL_TCP,    TCP_CONGESTION,           special({kFd, as(kSocketLevel), as(kSocketOption), shown(kPointer), kInt}, kQuick)),
  OPTION(setsockopt, SOL_IP,     MCAST_JOIN_GROUP,         set_option(in(kGroupRequest))),
  OPTION(setsockopt, SOL_IP,     MCAST_LEAVE_GROUP,        set_option(in(kGroupRequest))),
  OPTION(setsockopt, SOL_IP,     MCAST_JOIN_SOURCE_GROUP,  set_option(in(kGroupSourceRequest))),
  OPTION(setsockopt, SOL_IP,     MCAST_LEAVE_SOURCE_GROUP, set_option(in(kGroupSourceRequest))),
  OPTION(setsockopt, SOL_IPV6,   MCAST_JOIN_GROUP,         set_option(in(kGroupRequest))),
  OPTION(setsockopt, SOL_IPV6,   MCAST_LEAVE_GROUP,        set_option(in(kGroupRequest))),
  OPTION(setsockopt, SOL_IPV6,   MCAST_JOIN_SOURCE_GROUP,  set_option(in(kGroupSourceRequest))),
  OPTION(setsockopt, SOL_IPV6,   MCAST_LEAVE_SOURCE_GROUP, set_option(in(kGroupSourceRequest))),
  OPTION(setsockopt, SOL_PACKET, PACKET_RX_RING,           refused(ENOPROTOOPT, kSharedWithKernel)),
  OPTION(setsockopt, SOL_PACKET, PACKET_TX_RING,           refused(ENOPROTOOPT, kSharedWithKernel)),
  OTHERS(setsockopt,                kUsualSocketOption),
  OPTION(getsockopt, SOL_SOCKET, SO_GET_FILTER,            kHoldsPointer),
  OPTION(getsockopt, SOL_TCP,    TCP_ZEROCOPY_RECEIVE,     kHoldsPointer),
  OTHERS(getsockopt,                leader({kFd, as(kSocketLevel), as(kSocketOption), as(kOptionValue, out_sized(4))}, kQuick)),

  OP(shmctl, IPC_RMID,     ipc_control()),
  OP(shmctl, IPC_SET,      ipc_control(in(kIpcPermissions))),
  OP(shmctl, IPC_STAT,     ipc_control(out(sizeof(shmid_ds)))),
  OP(shmctl, IPC_INFO,     ipc_control(out(sizeof(shminfo)))),
  OP(shmctl, SHM_LOCK,     ipc_control()),
  OP(shmctl, SHM_UNLOCK,   ipc_control()),
  OP(shmctl, SHM_STAT,     ipc_control(out(sizeof(shmid_ds)))),
  OP(shmctl, SHM_STAT_ANY, ipc_control(out(sizeof(shmid_ds)))),
  OP(shmctl, SHM_INFO,     ipc_control(out(sizeof(shm_info)))),
  OTHERS(shmctl,           refused(EINVAL, kUnknown)),

  OP(msgctl, IPC_RMID,     ipc_control()),
  OP(msgctl, IPC_SET,      ipc_control(in(kQueueSettings))),
  OP(msgctl, IPC_STAT,     ipc_control(out(sizeof(msqid_ds)))),
  OP(msgctl, IPC_INFO,     ipc_control(out(sizeof(msginfo)))),
  OP(msgctl, MSG_STAT,     ipc_control(out(sizeof(msqid_ds)))),
  OP(msgctl, MSG_STAT_ANY, ipc_control(out(sizeof(msqid_ds)))),
  OP(msgctl, MSG_INFO,     ipc_control(out(sizeof(msginfo)))),
  OTHERS(msgctl,           refused(EINVAL, kUnknown)),

  OP(semctl, IPC_RMID,     semaphore_control()),
  OP(semctl, IPC_SET,      semaphore_control(in(kIpcPermissions))),
  OP(semctl, IPC_STAT,     semaphore_control(out(sizeof(semid_ds)))),
  OP(semctl, IPC_INFO,     semaphore_control(out(sizeof(seminfo)))),
  OP(semctl, SEM_STAT,     semaphore_control(out(sizeof(semid_ds)))),
  OP(semctl, SEM_STAT_ANY, semaphore_control(out(sizeof(semid_ds)))),
  OP(semctl, SEM_INFO,     semaphore_control(out(sizeof(seminfo)))),
  OP(semctl, GETPID,       semaphore_control()),
  OP(semctl, GETVAL,       semaphore_control()),
  OP(semctl, GETNCNT,      semaphore_control()),
  OP(semctl, GETZCNT,      semaphore_control()),
  OP(semctl, SETVAL,       semaphore_control(kInt)),
  OP(semctl, GETALL,       special({kInt, kUnused, kSelector}, kQuick)),
  OP(semctl, SETALL,       special({kInt, kUnused, kSelector}, kQuick | kSensitive)),
  OTHERS(semctl,           refused(EINVAL, kUnknown)),

  OP(syslog, SYSLOG_ACTION_READ,       leader({kSelector, filled(2), kInt}, kWaits)),
  OP(syslog, SYSLOG_ACTION_READ_ALL,   leader({kSelector, filled(2), kInt})),
  OP(syslog, SYSLOG_ACTION_READ_CLEAR, leader({kSelector, filled(2), kInt}, kSensitive)),
  OTHERS(syslog,                       leader({kSelector, kUnused, kInt}, kSensitive)),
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
