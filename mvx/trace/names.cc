#include "mvx/trace/names.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <linux/futex.h>
#include <linux/magic.h>
#include <linux/netlink.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <netinet/udp.h>
#include <poll.h>
#include <sched.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

namespace mvx::trace {
namespace {

struct Meant {
  Meaning meaning;
  Names names;
};

constexpr std::uint32_t kAll = UINT32_MAX;

#define BIT(name) {static_cast<std::uint32_t>(name), static_cast<std::uint32_t>(name), #name}
#define IS(name) {static_cast<std::uint32_t>(name), kAll, #name}
#define FIELD(mask, name) {name, mask, #name}

// clang-format off
constexpr Meant kOfMeanings[] = {
    {Meaning::kAccessAtFlags, {"AT", {BIT(AT_SYMLINK_NOFOLLOW), BIT(AT_EACCESS),
        BIT(AT_EMPTY_PATH)}}},
    {Meaning::kAccessMode, {"?", {IS(F_OK), BIT(R_OK), BIT(W_OK), BIT(X_OK)}}},
    {Meaning::kAddressFamily, {"AF", {IS(AF_UNSPEC), IS(AF_UNIX), IS(AF_INET), IS(AF_INET6),
        IS(AF_NETLINK), IS(AF_PACKET), IS(AF_BLUETOOTH), IS(AF_ALG), IS(AF_VSOCK), IS(AF_XDP)}}},
    {Meaning::kAdvice, {"MADV", {IS(MADV_NORMAL), IS(MADV_RANDOM), IS(MADV_SEQUENTIAL),
        IS(MADV_WILLNEED), IS(MADV_DONTNEED), IS(MADV_FREE), IS(MADV_REMOVE), IS(MADV_DONTFORK),
        IS(MADV_DOFORK), IS(MADV_MERGEABLE), IS(MADV_UNMERGEABLE), IS(MADV_HUGEPAGE),
        IS(MADV_NOHUGEPAGE), IS(MADV_DONTDUMP), IS(MADV_DODUMP), IS(MADV_WIPEONFORK),
        IS(MADV_KEEPONFORK), IS(MADV_COLD), IS(MADV_PAGEOUT), IS(MADV_POPULATE_READ),
        IS(MADV_POPULATE_WRITE)}}},
    {Meaning::kAtFlags, {"AT", {BIT(AT_SYMLINK_NOFOLLOW), BIT(AT_REMOVEDIR), BIT(AT_SYMLINK_FOLLOW),
        BIT(AT_NO_AUTOMOUNT), BIT(AT_EMPTY_PATH), BIT(AT_RECURSIVE)}}},
    {Meaning::kCapability, {"CAP", {IS(CAP_CHOWN), IS(CAP_DAC_OVERRIDE), IS(CAP_DAC_READ_SEARCH),
        IS(CAP_FOWNER), IS(CAP_FSETID), IS(CAP_KILL), IS(CAP_SETGID), IS(CAP_SETUID),
        IS(CAP_SETPCAP), IS(CAP_LINUX_IMMUTABLE), IS(CAP_NET_BIND_SERVICE), IS(CAP_NET_BROADCAST),
        IS(CAP_NET_ADMIN), IS(CAP_NET_RAW), IS(CAP_IPC_LOCK), IS(CAP_IPC_OWNER), IS(CAP_SYS_MODULE),
        IS(CAP_SYS_RAWIO), IS(CAP_SYS_CHROOT), IS(CAP_SYS_PTRACE), IS(CAP_SYS_PACCT),
        IS(CAP_SYS_ADMIN), IS(CAP_SYS_BOOT), IS(CAP_SYS_NICE), IS(CAP_SYS_RESOURCE),
        IS(CAP_SYS_TIME), IS(CAP_SYS_TTY_CONFIG), IS(CAP_MKNOD), IS(CAP_LEASE), IS(CAP_AUDIT_WRITE),
        IS(CAP_AUDIT_CONTROL), IS(CAP_SETFCAP), IS(CAP_MAC_OVERRIDE), IS(CAP_MAC_ADMIN),
        IS(CAP_SYSLOG), IS(CAP_WAKE_ALARM), IS(CAP_BLOCK_SUSPEND), IS(CAP_AUDIT_READ),
        IS(CAP_PERFMON), IS(CAP_BPF), IS(CAP_CHECKPOINT_RESTORE)}}},
    {Meaning::kClockId, {"CLOCK", {IS(CLOCK_REALTIME), IS(CLOCK_MONOTONIC),
        IS(CLOCK_PROCESS_CPUTIME_ID), IS(CLOCK_THREAD_CPUTIME_ID), IS(CLOCK_MONOTONIC_RAW),
        IS(CLOCK_REALTIME_COARSE), IS(CLOCK_MONOTONIC_COARSE), IS(CLOCK_BOOTTIME),
        IS(CLOCK_REALTIME_ALARM), IS(CLOCK_BOOTTIME_ALARM), IS(CLOCK_TAI)}}},
    {Meaning::kDescriptorFlags, {"FD", {BIT(FD_CLOEXEC)}}},
    {Meaning::kDumpable, {"SUID_DUMP", {{0, kAll, "SUID_DUMP_DISABLE"}, {1, kAll, "SUID_DUMP_USER"},
        {2, kAll, "SUID_DUMP_ROOT"}}}},
    {Meaning::kEpollFlags, {"EPOLL", {BIT(EPOLL_CLOEXEC)}}},
    {Meaning::kEpollOperation, {"EPOLL_CTL", {IS(EPOLL_CTL_ADD), IS(EPOLL_CTL_DEL),
        IS(EPOLL_CTL_MOD)}}},
    {Meaning::kEventFlags, {"EFD", {BIT(EFD_SEMAPHORE), BIT(EFD_CLOEXEC), BIT(EFD_NONBLOCK)}}},
    {Meaning::kFileAdvice, {"POSIX_FADV", {IS(POSIX_FADV_NORMAL), IS(POSIX_FADV_RANDOM),
        IS(POSIX_FADV_SEQUENTIAL), IS(POSIX_FADV_WILLNEED), IS(POSIX_FADV_DONTNEED),
        IS(POSIX_FADV_NOREUSE)}}},
    {Meaning::kFutexBits, {nullptr, {IS(FUTEX_BITSET_MATCH_ANY)}}},
    {Meaning::kIntervalTimer, {"ITIMER", {IS(ITIMER_REAL), IS(ITIMER_VIRTUAL), IS(ITIMER_PROF)}}},
    {Meaning::kLockOperation, {"LOCK", {BIT(LOCK_SH), BIT(LOCK_EX), BIT(LOCK_NB), BIT(LOCK_UN)}}},
    {Meaning::kMapFlags, {"MAP", {FIELD(MAP_TYPE, MAP_SHARED), FIELD(MAP_TYPE, MAP_PRIVATE),
        FIELD(MAP_TYPE, MAP_SHARED_VALIDATE), BIT(MAP_FIXED), BIT(MAP_ANONYMOUS), BIT(MAP_32BIT),
        BIT(MAP_NORESERVE), BIT(MAP_POPULATE), BIT(MAP_NONBLOCK), BIT(MAP_GROWSDOWN),
        BIT(MAP_DENYWRITE), BIT(MAP_EXECUTABLE), BIT(MAP_LOCKED), BIT(MAP_STACK), BIT(MAP_HUGETLB),
        BIT(MAP_SYNC), BIT(MAP_FIXED_NOREPLACE)}}},
    {Meaning::kMaskChange, {"SIG", {IS(SIG_BLOCK), IS(SIG_UNBLOCK), IS(SIG_SETMASK)}}},
    {Meaning::kMemfdFlags, {"MFD", {BIT(MFD_CLOEXEC), BIT(MFD_ALLOW_SEALING), BIT(MFD_HUGETLB)}}},
    {Meaning::kMessageFlags, {"MSG", {BIT(MSG_OOB), BIT(MSG_PEEK), BIT(MSG_DONTROUTE),
        BIT(MSG_CTRUNC), BIT(MSG_TRUNC), BIT(MSG_DONTWAIT), BIT(MSG_EOR), BIT(MSG_WAITALL),
        BIT(MSG_CONFIRM), BIT(MSG_ERRQUEUE), BIT(MSG_NOSIGNAL), BIT(MSG_MORE), BIT(MSG_WAITFORONE),
        BIT(MSG_ZEROCOPY), BIT(MSG_FASTOPEN), BIT(MSG_CMSG_CLOEXEC)}}},
    {Meaning::kOpenFlags, {"O", {FIELD(O_ACCMODE, O_RDONLY), FIELD(O_ACCMODE, O_WRONLY),
        FIELD(O_ACCMODE, O_RDWR), FIELD(O_ACCMODE, O_ACCMODE), BIT(O_CREAT), BIT(O_EXCL),
        BIT(O_NOCTTY), BIT(O_TRUNC), BIT(O_APPEND), BIT(O_NONBLOCK), BIT(O_SYNC), BIT(O_DSYNC),
        BIT(O_DIRECT), {0100000, 0100000, "O_LARGEFILE"}, BIT(O_NOFOLLOW), BIT(O_NOATIME),
        BIT(O_CLOEXEC), BIT(O_PATH), BIT(O_TMPFILE), BIT(O_DIRECTORY), BIT(FASYNC)}}},
    {Meaning::kPipeFlags, {"O", {BIT(O_NONBLOCK), BIT(O_DIRECT), BIT(O_CLOEXEC)}}},
    {Meaning::kProtection, {"PROT", {IS(PROT_NONE), BIT(PROT_READ), BIT(PROT_WRITE), BIT(PROT_EXEC),
        BIT(PROT_GROWSDOWN), BIT(PROT_GROWSUP)}}},
    {Meaning::kRandomFlags, {"GRND", {BIT(GRND_NONBLOCK), BIT(GRND_RANDOM), BIT(GRND_INSECURE)}}},
    {Meaning::kRemapFlags, {"MREMAP", {BIT(MREMAP_MAYMOVE), BIT(MREMAP_FIXED),
        BIT(MREMAP_DONTUNMAP)}}},
    {Meaning::kRenameFlags, {"RENAME", {BIT(RENAME_NOREPLACE), BIT(RENAME_EXCHANGE),
        BIT(RENAME_WHITEOUT)}}},
    {Meaning::kResource, {"RLIMIT", {IS(RLIMIT_CPU), IS(RLIMIT_FSIZE), IS(RLIMIT_DATA),
        IS(RLIMIT_STACK), IS(RLIMIT_CORE), IS(RLIMIT_RSS), IS(RLIMIT_NPROC), IS(RLIMIT_NOFILE),
        IS(RLIMIT_MEMLOCK), IS(RLIMIT_AS), IS(RLIMIT_LOCKS), IS(RLIMIT_SIGPENDING),
        IS(RLIMIT_MSGQUEUE), IS(RLIMIT_NICE), IS(RLIMIT_RTPRIO), IS(RLIMIT_RTTIME)}}},
    {Meaning::kShutdownMode, {"SHUT", {IS(SHUT_RD), IS(SHUT_WR), IS(SHUT_RDWR)}}},
    {Meaning::kSignalfdFlags, {"SFD", {BIT(SFD_CLOEXEC), BIT(SFD_NONBLOCK)}}},
    {Meaning::kSocketFlags, {"SOCK", {BIT(SOCK_CLOEXEC), BIT(SOCK_NONBLOCK)}}},
    {Meaning::kSocketLevel, {"SOL", {IS(SOL_IP), IS(SOL_SOCKET), IS(SOL_TCP), IS(SOL_UDP),
        IS(SOL_IPV6), IS(SOL_ICMPV6), IS(SOL_RAW), IS(SOL_PACKET), IS(SOL_NETLINK), IS(SOL_TLS)}}},
    {Meaning::kSocketType, {"SOCK", {FIELD(0xf, SOCK_STREAM), FIELD(0xf, SOCK_DGRAM),
        FIELD(0xf, SOCK_RAW), FIELD(0xf, SOCK_RDM), FIELD(0xf, SOCK_SEQPACKET),
        FIELD(0xf, SOCK_PACKET), BIT(SOCK_CLOEXEC), BIT(SOCK_NONBLOCK)}}},
    {Meaning::kStatxFlags, {"AT", {FIELD(AT_STATX_SYNC_TYPE, AT_STATX_SYNC_AS_STAT),
        FIELD(AT_STATX_SYNC_TYPE, AT_STATX_FORCE_SYNC),
        FIELD(AT_STATX_SYNC_TYPE, AT_STATX_DONT_SYNC), BIT(AT_SYMLINK_NOFOLLOW),
        BIT(AT_NO_AUTOMOUNT), BIT(AT_EMPTY_PATH)}}},
    {Meaning::kStatxMask, {"STATX", {BIT(STATX_ALL), BIT(STATX_BASIC_STATS), BIT(STATX_TYPE),
        BIT(STATX_MODE), BIT(STATX_NLINK), BIT(STATX_UID), BIT(STATX_GID), BIT(STATX_ATIME),
        BIT(STATX_MTIME), BIT(STATX_CTIME), BIT(STATX_INO), BIT(STATX_SIZE), BIT(STATX_BLOCKS),
        BIT(STATX_BTIME), BIT(STATX_MNT_ID), BIT(STATX_DIOALIGN)}}},
    {Meaning::kSyncFlags, {"MS", {BIT(MS_ASYNC), BIT(MS_INVALIDATE), BIT(MS_SYNC)}}},
    {Meaning::kTimerFlags, {"TIMER", {BIT(TIMER_ABSTIME)}}},
    {Meaning::kUsageOf, {"RUSAGE", {IS(RUSAGE_SELF), IS(RUSAGE_CHILDREN), IS(RUSAGE_THREAD)}}},
    {Meaning::kWaitFlags, {"W", {BIT(WNOHANG), BIT(WEXITED), BIT(WSTOPPED), BIT(WCONTINUED),
        BIT(WNOWAIT), BIT(__WCLONE), BIT(__WALL), BIT(__WNOTHREAD)}}},
    {Meaning::kWaitTarget, {"P", {IS(P_ALL), IS(P_PID), IS(P_PGID), IS(P_PIDFD)}}},
    {Meaning::kWhence, {"SEEK", {IS(SEEK_SET), IS(SEEK_CUR), IS(SEEK_END), IS(SEEK_DATA),
        IS(SEEK_HOLE)}}},
};

constexpr Names kIpProtocols{"IPPROTO", {IS(IPPROTO_IP), IS(IPPROTO_ICMP), IS(IPPROTO_TCP),
    IS(IPPROTO_UDP), IS(IPPROTO_IPV6), IS(IPPROTO_ICMPV6), IS(IPPROTO_SCTP), IS(IPPROTO_UDPLITE),
    IS(IPPROTO_RAW), IS(IPPROTO_MPTCP)}};
constexpr Names kNetlinkProtocols{"NETLINK", {IS(NETLINK_ROUTE), IS(NETLINK_SOCK_DIAG),
    IS(NETLINK_AUDIT), IS(NETLINK_NETFILTER), IS(NETLINK_KOBJECT_UEVENT), IS(NETLINK_GENERIC)}};
constexpr Names kSocketOptions{"SO", {IS(SO_DEBUG), IS(SO_REUSEADDR), IS(SO_TYPE), IS(SO_ERROR),
    IS(SO_DONTROUTE), IS(SO_BROADCAST), IS(SO_SNDBUF), IS(SO_RCVBUF), IS(SO_KEEPALIVE),
    IS(SO_OOBINLINE), IS(SO_PRIORITY), IS(SO_LINGER), IS(SO_REUSEPORT), IS(SO_PASSCRED),
    IS(SO_PEERCRED), IS(SO_RCVLOWAT), IS(SO_SNDLOWAT), IS(SO_RCVTIMEO_OLD), IS(SO_SNDTIMEO_OLD),
    IS(SO_BINDTODEVICE), IS(SO_ATTACH_FILTER), IS(SO_TIMESTAMP_OLD), IS(SO_ACCEPTCONN),
    IS(SO_PEERSEC), IS(SO_SNDBUFFORCE), IS(SO_RCVBUFFORCE), IS(SO_MARK), IS(SO_PROTOCOL),
    IS(SO_DOMAIN), IS(SO_INCOMING_CPU), IS(SO_ZEROCOPY)}};
constexpr Names kTcpOptions{"TCP", {IS(TCP_NODELAY), IS(TCP_MAXSEG), IS(TCP_CORK), IS(TCP_KEEPIDLE),
    IS(TCP_KEEPINTVL), IS(TCP_KEEPCNT), IS(TCP_SYNCNT), IS(TCP_LINGER2), IS(TCP_DEFER_ACCEPT),
    IS(TCP_INFO), IS(TCP_QUICKACK), IS(TCP_CONGESTION), IS(TCP_USER_TIMEOUT), IS(TCP_FASTOPEN),
    IS(TCP_NOTSENT_LOWAT), IS(TCP_ULP)}};
constexpr Names kIpOptions{"IP", {IS(IP_TOS), IS(IP_TTL), IS(IP_HDRINCL), IS(IP_OPTIONS),
    IS(IP_PKTINFO), IS(IP_MTU_DISCOVER), IS(IP_RECVERR), IS(IP_FREEBIND), IS(IP_TRANSPARENT),
    IS(IP_BIND_ADDRESS_NO_PORT), IS(IP_MULTICAST_IF), IS(IP_MULTICAST_TTL), IS(IP_MULTICAST_LOOP),
    IS(IP_ADD_MEMBERSHIP), IS(IP_DROP_MEMBERSHIP)}};
constexpr Names kIpv6Options{"IPV6", {IS(IPV6_UNICAST_HOPS), IS(IPV6_MULTICAST_HOPS),
    IS(IPV6_MTU_DISCOVER), IS(IPV6_RECVERR), IS(IPV6_V6ONLY), IS(IPV6_RECVPKTINFO),
    IS(IPV6_TCLASS)}};

}  // namespace

constexpr Names kActionFlagNames{"SA", {{0x4000000, 0x4000000, "SA_RESTORER"}, BIT(SA_ONSTACK),
    BIT(SA_RESTART), BIT(SA_INTERRUPT), BIT(SA_NODEFER), BIT(SA_RESETHAND), BIT(SA_SIGINFO),
    BIT(SA_NOCLDSTOP), BIT(SA_NOCLDWAIT)}};
constexpr Names kCloneFlagNames{"CLONE", {BIT(CLONE_VM), BIT(CLONE_FS), BIT(CLONE_FILES),
    BIT(CLONE_SIGHAND), BIT(CLONE_PIDFD), BIT(CLONE_PTRACE), BIT(CLONE_VFORK), BIT(CLONE_PARENT),
    BIT(CLONE_THREAD), BIT(CLONE_NEWNS), BIT(CLONE_SYSVSEM), BIT(CLONE_SETTLS),
    BIT(CLONE_PARENT_SETTID), BIT(CLONE_CHILD_CLEARTID), BIT(CLONE_UNTRACED),
    BIT(CLONE_CHILD_SETTID), BIT(CLONE_NEWCGROUP), BIT(CLONE_NEWUTS), BIT(CLONE_NEWIPC),
    BIT(CLONE_NEWUSER), BIT(CLONE_NEWPID), BIT(CLONE_NEWNET), BIT(CLONE_IO)}};
constexpr Names kControlMessageNames{"SCM", {IS(SCM_RIGHTS), IS(SCM_CREDENTIALS)}};
constexpr Names kEpollEventNames{"EPOLL", {BIT(EPOLLIN), BIT(EPOLLPRI), BIT(EPOLLOUT),
    BIT(EPOLLERR), BIT(EPOLLHUP), BIT(EPOLLRDNORM), BIT(EPOLLRDBAND), BIT(EPOLLWRNORM),
    BIT(EPOLLWRBAND), BIT(EPOLLMSG), BIT(EPOLLRDHUP), BIT(EPOLLEXCLUSIVE), BIT(EPOLLWAKEUP),
    BIT(EPOLLONESHOT), BIT(EPOLLET)}};
constexpr Names kFileSystemNames{nullptr, {IS(EXT2_SUPER_MAGIC), IS(BTRFS_SUPER_MAGIC),
    IS(XFS_SUPER_MAGIC), IS(TMPFS_MAGIC), IS(OVERLAYFS_SUPER_MAGIC), IS(NFS_SUPER_MAGIC),
    IS(PROC_SUPER_MAGIC), IS(SYSFS_MAGIC), IS(DEVPTS_SUPER_MAGIC), IS(CGROUP_SUPER_MAGIC),
    IS(CGROUP2_SUPER_MAGIC), IS(SELINUX_MAGIC), IS(PIPEFS_MAGIC), IS(SQUASHFS_MAGIC)}};
constexpr Names kFileTypeNames{"S", {FIELD(S_IFMT, S_IFREG), FIELD(S_IFMT, S_IFDIR),
    FIELD(S_IFMT, S_IFLNK), FIELD(S_IFMT, S_IFCHR), FIELD(S_IFMT, S_IFBLK), FIELD(S_IFMT, S_IFIFO),
    FIELD(S_IFMT, S_IFSOCK), BIT(S_ISUID), BIT(S_ISGID), BIT(S_ISVTX)}};
constexpr Names kLockTypeNames{"F", {IS(F_RDLCK), IS(F_WRLCK), IS(F_UNLCK)}};
constexpr Names kMountFlagNames{"ST", {{0x20, 0x20, "ST_VALID"}, BIT(ST_RDONLY), BIT(ST_NOSUID),
    BIT(ST_NODEV), BIT(ST_NOEXEC), BIT(ST_SYNCHRONOUS), BIT(ST_MANDLOCK), BIT(ST_NOATIME),
    BIT(ST_NODIRATIME), BIT(ST_RELATIME)}};
constexpr Names kNotificationNames{"SIGEV", {IS(SIGEV_SIGNAL), IS(SIGEV_NONE), IS(SIGEV_THREAD),
    IS(SIGEV_THREAD_ID)}};
constexpr Names kPollEventNames{"POLL", {BIT(POLLIN), BIT(POLLPRI), BIT(POLLOUT), BIT(POLLERR),
    BIT(POLLHUP), BIT(POLLNVAL), BIT(POLLRDNORM), BIT(POLLRDBAND), BIT(POLLWRNORM), BIT(POLLWRBAND),
    BIT(POLLRDHUP)}};
constexpr Names kStackFlagNames{"SS", {BIT(SS_ONSTACK), BIT(SS_DISABLE)}};
constexpr Names kStatxAttributeNames{"STATX_ATTR", {BIT(STATX_ATTR_COMPRESSED),
    BIT(STATX_ATTR_IMMUTABLE), BIT(STATX_ATTR_APPEND), BIT(STATX_ATTR_NODUMP),
    BIT(STATX_ATTR_ENCRYPTED), BIT(STATX_ATTR_AUTOMOUNT), BIT(STATX_ATTR_MOUNT_ROOT),
    BIT(STATX_ATTR_VERITY), BIT(STATX_ATTR_DAX)}};
constexpr Names kInputModeNames{nullptr, {BIT(IGNBRK), BIT(BRKINT), BIT(IGNPAR), BIT(PARMRK),
    BIT(INPCK), BIT(ISTRIP), BIT(INLCR), BIT(IGNCR), BIT(ICRNL), BIT(IUCLC), BIT(IXON), BIT(IXANY),
    BIT(IXOFF), BIT(IMAXBEL), BIT(IUTF8)}};
constexpr Names kOutputModeNames{nullptr, {FIELD(NLDLY, NL0), FIELD(CRDLY, CR0),
    FIELD(TABDLY, TAB0), FIELD(TABDLY, XTABS), FIELD(BSDLY, BS0), FIELD(VTDLY, VT0),
    FIELD(FFDLY, FF0), BIT(OPOST), BIT(OLCUC), BIT(ONLCR), BIT(OCRNL), BIT(ONOCR), BIT(ONLRET),
    BIT(OFILL), BIT(OFDEL)}};
constexpr Names kControlModeNames{nullptr, {FIELD(CBAUD, B0), FIELD(CBAUD, B9600),
    FIELD(CBAUD, B19200), FIELD(CBAUD, B38400), FIELD(CBAUD, B57600), FIELD(CBAUD, B115200),
    FIELD(CSIZE, CS5), FIELD(CSIZE, CS6), FIELD(CSIZE, CS7), FIELD(CSIZE, CS8), BIT(CSTOPB),
    BIT(CREAD), BIT(PARENB), BIT(PARODD), BIT(HUPCL), BIT(CLOCAL), BIT(CRTSCTS)}};
constexpr Names kLocalModeNames{nullptr, {BIT(ISIG), BIT(ICANON), BIT(XCASE), BIT(ECHO), BIT(ECHOE),
    BIT(ECHOK), BIT(ECHONL), BIT(NOFLSH), BIT(IEXTEN), BIT(ECHOCTL), BIT(ECHOPRT), BIT(ECHOKE),
    BIT(FLUSHO), BIT(PENDIN), BIT(TOSTOP), BIT(EXTPROC)}};
// clang-format on

Names names_for(Meaning meaning) {
  const auto* found = std::ranges::find(kOfMeanings, meaning, &Meant::meaning);
  return found != std::end(kOfMeanings) ? found->names : Names{};
}

Names protocols_of(int family) {
  if (family == AF_INET || family == AF_INET6) return kIpProtocols;
  return family == AF_NETLINK ? kNetlinkProtocols : Names{};
}

Names options_of(int level) {
  if (level == SOL_SOCKET) return kSocketOptions;
  if (level == SOL_TCP) return kTcpOptions;
  return level == SOL_IP ? kIpOptions : level == SOL_IPV6 ? kIpv6Options : Names{};
}

Text& operator<<(Text& out, const Named& named) {
  const auto value = static_cast<std::uint32_t>(named.value);
  std::uint32_t taken = 0;
  Separator bar("|");
  for (const Name& name : named.names.list) {
    if ((value & name.mask) != name.value || (taken & name.mask) != 0) continue;
    out << bar << name.text;
    taken |= name.mask;
  }
  if (bar.is_used()) return (value & ~taken) == 0 ? out : out << '|' << Hex{value & ~taken};
  if (value == 0 || named.names.prefix == nullptr) return out << value;
  return out << Hex{value} << " /* " << named.names.prefix << "_??? */";
}

}  // namespace mvx::trace
