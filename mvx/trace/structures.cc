#include "mvx/trace/structures.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/sysinfo.h>
#include <sys/sysmacros.h>
#include <sys/utsname.h>

#include <array>
#include <ctime>

#include "mvx/trace/signals.h"
#include "mvx/trace/snapshot.h"

namespace mvx::trace {
namespace {

using interpose::syscalls::Layout;
using Bytes = std::string_view;

void print_timespec(Text& out, Bytes bytes) {
  const auto time = value_in<timespec>(bytes);
  out << "{tv_sec=" << time.tv_sec << ", tv_nsec=" << time.tv_nsec << '}';
}

void print_timeval(Text& out, Bytes bytes) {
  const auto time = value_in<timeval>(bytes);
  out << "{tv_sec=" << time.tv_sec << ", tv_usec=" << time.tv_usec << '}';
}

template <auto print_time>
void print_interval(Text& out, Bytes bytes) {
  print_time(out << "{it_interval=", bytes);
  print_time(out << ", it_value=", bytes.substr(sizeof(timespec)));
  out << '}';
}

void print_file_time(Text& out, Bytes bytes) {
  const auto time = value_in<timespec>(bytes);
  if (time.tv_nsec == UTIME_NOW || time.tv_nsec == UTIME_OMIT) {
    out << (time.tv_nsec == UTIME_NOW ? "UTIME_NOW" : "UTIME_OMIT");
    return;
  }
  print_timespec(out, bytes);
  tm local{};
  if ((time.tv_sec == 0 && time.tv_nsec == 0) || localtime_r(&time.tv_sec, &local) == nullptr)
    return;
  char text[64];
  out << " /* " << Bytes(text, strftime(text, sizeof text, "%FT%T", &local));
  if (time.tv_nsec != 0) out << '.' << Padded{static_cast<std::uint64_t>(time.tv_nsec), 9};
  out << Bytes(text, strftime(text, sizeof text, "%z", &local)) << " */";
}

void print_file_times(Text& out, Bytes bytes) {
  print_file_time(out << '[', bytes);
  print_file_time(out << ", ", bytes.substr(sizeof(timespec)));
  out << ']';
}

void print_stat(Text& out, Bytes bytes) {
  const auto file = value_in<struct stat>(bytes);
  print_file_mode(out << "{st_mode=", file.st_mode);
  if (S_ISCHR(file.st_mode) || S_ISBLK(file.st_mode))
    out << ", st_rdev=makedev(" << Hex{major(file.st_rdev)} << ", " << Hex{minor(file.st_rdev)}
        << ')';
  else
    out << ", st_size=" << file.st_size;
  out << ", ...}";
}

void print_statx(Text& out, Bytes bytes) {
  const auto file = value_in<struct statx>(bytes);
  out << "{stx_mask=" << Named{names_for(Meaning::kStatxMask), file.stx_mask}
      << ", stx_attributes=" << Named{kStatxAttributeNames, file.stx_attributes};
  if ((file.stx_mask & (STATX_TYPE | STATX_MODE)) != 0)
    print_file_mode(out << ", stx_mode=", file.stx_mode);
  if ((file.stx_mask & STATX_SIZE) != 0) out << ", stx_size=" << file.stx_size;
  out << ", ...}";
}

void print_statfs(Text& out, Bytes bytes) {
  const auto system = value_in<struct statfs>(bytes);
  const auto id = [&](int i) { return Hex{static_cast<std::uint32_t>(system.f_fsid.__val[i])}; };
  out << "{f_type=" << Named{kFileSystemNames, static_cast<std::uint64_t>(system.f_type)}
      << ", f_bsize=" << system.f_bsize << ", f_blocks=" << system.f_blocks
      << ", f_bfree=" << system.f_bfree << ", f_bavail=" << system.f_bavail
      << ", f_files=" << system.f_files << ", f_ffree=" << system.f_ffree << ", f_fsid={val=["
      << id(0) << ", " << id(1) << "]}, f_namelen=" << system.f_namelen
      << ", f_frsize=" << system.f_frsize
      << ", f_flags=" << Named{kMountFlagNames, static_cast<std::uint64_t>(system.f_flags)} << '}';
}

void print_limit(Text& out, std::uint64_t limit) {
  if (limit == RLIM_INFINITY)
    out << "RLIM64_INFINITY";
  else if (limit > 1024 && limit % 1024 == 0)
    out << limit / 1024 << "*1024";
  else
    out << limit;
}

void print_rlimit(Text& out, Bytes bytes) {
  const auto limits = value_in<rlimit>(bytes);
  print_limit(out << "{rlim_cur=", limits.rlim_cur);
  print_limit(out << ", rlim_max=", limits.rlim_max);
  out << '}';
}

void print_rusage(Text& out, Bytes bytes) {
  print_timeval(out << "{ru_utime=", bytes);
  print_timeval(out << ", ru_stime=", bytes.substr(sizeof(timeval)));
  out << ", ...}";
}

void print_sysinfo(Text& out, Bytes bytes) {
  const auto info = value_in<struct sysinfo>(bytes);
  out << "{uptime=" << info.uptime << ", loads=[" << info.loads[0] << ", " << info.loads[1] << ", "
      << info.loads[2] << "], totalram=" << info.totalram << ", freeram=" << info.freeram
      << ", sharedram=" << info.sharedram << ", bufferram=" << info.bufferram
      << ", totalswap=" << info.totalswap << ", freeswap=" << info.freeswap
      << ", procs=" << info.procs << ", totalhigh=" << info.totalhigh
      << ", freehigh=" << info.freehigh << ", mem_unit=" << info.mem_unit << '}';
}

void print_utsname(Text& out, Bytes bytes) {
  out << "{sysname=" << Quoted{up_to_null(bytes)}
      << ", nodename=" << Quoted{up_to_null(bytes.substr(offsetof(utsname, nodename)))} << ", ...}";
}

void print_terminal_modes(Text& out, Bytes bytes) {
  const auto modes = value_in<std::array<std::uint32_t, 4>>(bytes);
  const auto field = [&](Bytes label, const Names& names, std::uint32_t value) {
    out << label;
    if (value != 0 || names.list.begin()->value == 0) out << Named{names, value};
  };
  field("{c_iflag=", kInputModeNames, modes[0]);
  field(", c_oflag=", kOutputModeNames, modes[1]);
  field(", c_cflag=", kControlModeNames, modes[2]);
  field(", c_lflag=", kLocalModeNames, modes[3]);
  out << ", ...}";
}

void print_window_size(Text& out, Bytes bytes) {
  const auto size = value_in<winsize>(bytes);
  out << "{ws_row=" << size.ws_row << ", ws_col=" << size.ws_col << ", ws_xpixel=" << size.ws_xpixel
      << ", ws_ypixel=" << size.ws_ypixel << '}';
}

void print_clone_arguments(Text& out, Bytes bytes) {
  const auto [flags, pidfd, child_tid, parent_tid, signal, stack, stack_size, tls] =
      value_in<std::array<std::uint64_t, 8>>(bytes);
  out << "{flags=" << Named{kCloneFlagNames, flags};
  if ((flags & CLONE_PIDFD) != 0) out << ", pidfd=" << Pointer{pidfd};
  if ((flags & (CLONE_CHILD_SETTID | CLONE_CHILD_CLEARTID)) != 0)
    out << ", child_tid=" << Pointer{child_tid};
  if ((flags & CLONE_PARENT_SETTID) != 0) out << ", parent_tid=" << Pointer{parent_tid};
  out << ", exit_signal=" << SignalName{static_cast<int>(signal)} << ", stack=" << Pointer{stack}
      << ", stack_size=" << Hex{stack_size};
  if ((flags & CLONE_SETTLS) != 0) out << ", tls=" << Pointer{tls};
  out << '}';
}

void print_flock(Text& out, Bytes bytes) {
  const auto lock = value_in<struct flock>(bytes);
  out << "{l_type=" << Named{kLockTypeNames, static_cast<std::uint16_t>(lock.l_type)}
      << ", l_whence="
      << Named{names_for(Meaning::kWhence), static_cast<std::uint16_t>(lock.l_whence)}
      << ", l_start=" << lock.l_start << ", l_len=" << lock.l_len << '}';
}

void print_epoll_event(Text& out, Bytes bytes) {
  const auto data = value_in<std::uint64_t>(bytes.substr(offsetof(epoll_event, data)));
  out << "{events=" << Named{kEpollEventNames, value_in<std::uint32_t>(bytes)}
      << ", data={u32=" << static_cast<std::uint32_t>(data) << ", u64=" << data << "}}";
}

void print_descriptor_pair(Text& out, Bytes bytes) {
  const auto [first, second] = value_in<std::array<int, 2>>(bytes);
  out << '[' << first << ", " << second << ']';
}

void print_saved_mask(Text& out, Bytes bytes) {
  print_signal_set(out << "{mask=", value_in<std::uint64_t>(bytes));
  out << '}';
}

}  // namespace

bool print_structure(Text& out, Meaning meaning, Bytes bytes) {
  using enum Meaning;
  if (bytes.size() < structure_size(meaning)) return false;
  // clang-format off
  switch (meaning) {
    case kCloneArguments: print_clone_arguments(out, bytes); break;
    case kDescriptorPair: print_descriptor_pair(out, bytes); break;
    case kItimerspec: print_interval<print_timespec>(out, bytes); break;
    case kItimerval: print_interval<print_timeval>(out, bytes); break;
    case kOldAction: print_sigaction(out, bytes); break;
    case kOldStack: print_signal_stack(out, bytes); break;
    case kRlimit: print_rlimit(out, bytes); break;
    case kRusage: print_rusage(out, bytes); break;
    case kSavedMask: print_saved_mask(out, bytes); break;
    case kSigset: print_signal_set(out, value_in<std::uint64_t>(bytes)); break;
    case kStat: print_stat(out, bytes); break;
    case kStatfs: print_statfs(out, bytes); break;
    case kStatx: print_statx(out, bytes); break;
    case kSysinfo: print_sysinfo(out, bytes); break;
    case kTerminalModes: print_terminal_modes(out, bytes); break;
    case kTimespec: print_timespec(out, bytes); break;
    case kTimeval: print_timeval(out, bytes); break;
    case kUtsname: print_utsname(out, bytes); break;
    case kWaitStatus: print_wait_status(out, value_in<int>(bytes)); break;
    case kWindowSize: print_window_size(out, bytes); break;
    default: return false;
  }
  // clang-format on
  return true;
}

bool print_structure(Text& out, Layout layout, Bytes bytes) {
  using enum Layout;
  // clang-format off
  switch (layout) {
    case kEpollEvent: print_epoll_event(out, bytes); break;
    case kFileTimes: print_file_times(out, bytes); break;
    case kFlock: print_flock(out, bytes); break;
    case kSigaction: print_sigaction(out, bytes); break;
    case kSigevent: print_sigevent(out, bytes); break;
    case kSiginfo: print_siginfo(out, value_in<siginfo_t>(bytes)); break;
    case kSignalStack: print_signal_stack(out, bytes); break;
    case kTermios: case kTermios2: print_terminal_modes(out, bytes); break;
    default: return false;
  }
  // clang-format on
  return true;
}

void print_file_mode(Text& out, std::uint32_t mode) {
  if ((mode & S_IFMT) != 0) {
    out << Named{kFileTypeNames, mode & ~ACCESSPERMS} << '|';
    mode &= ACCESSPERMS;
  }
  out << '0' << Padded{mode, 2, '0', 8};
}

}  // namespace mvx::trace
