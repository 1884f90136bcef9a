#include "interpose/exec_target.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "interpose/elf_image.h"

namespace interpose {
namespace {

constexpr Address kBadAddress = ~Address{0};
constexpr int kMaxScriptDepth = 5;
constexpr std::string_view kBlanks = " \t";

// Returns a descriptor to read an executable file from.
long open_executable(int directory, const char* path, int flags, struct stat& status,
                     Objection& objection) {
  if (const long error = sys(SYS_newfstatat, directory, path, &status, flags); failed(error)) {
    return error;
  }
  if (S_ISLNK(status.st_mode)) return -ELOOP;
  if (!S_ISREG(status.st_mode)) return -EACCES;
  // This also says no for a file system that is mounted noexec.
  long error = sys(SYS_faccessat2, directory, path, X_OK, flags | AT_EACCESS);
  if (failed(error)) return error;
  // Since Linux 6.8 execve opens the file before it reads its arguments, so with bad ones it does
  // no more than ask Landlock, and look whether the file is open for writing.
  error = sys(SYS_execveat, directory, path, kBadAddress, nullptr, flags);
  if (error == -EACCES || error == -ETXTBSY) return error;

  if (path[0] != '\0') {
    error = sys(SYS_openat, directory, path, O_RDONLY | O_CLOEXEC);
  } else if ((sys(SYS_fcntl, directory, F_GETFL) & (O_PATH | O_WRONLY)) == 0) {
    error = sys(SYS_fcntl, directory, F_DUPFD_CLOEXEC, 0);
  } else {
    Text<32> link;
    error = sys(SYS_open, (link << "/proc/self/fd/" << directory).c_str(), O_RDONLY | O_CLOEXEC);
  }
  if (error == -EACCES) objection = Objection::kUnreadable;
  return error;
}

long open_executable_or(Substitute substitute, int directory, const char* path, int flags,
                        struct stat& status, Objection& objection) {
  const ScopedDescriptor other(substitute != nullptr ? substitute(directory, path) : -1);
  return other.valid() ? open_executable(other.get(), "", AT_EMPTY_PATH, status, objection)
                       : open_executable(directory, path, flags, status, objection);
}

// The monitor is what really gets executed, so the program would run without its privileges.
bool would_change_identity(int file, const struct stat& status) {
  constexpr mode_t kSetGroup = S_ISGID | S_IXGRP;
  const bool changes =
      ((status.st_mode & S_ISUID) != 0 && status.st_uid != sys(SYS_geteuid)) ||
      ((status.st_mode & kSetGroup) == kSetGroup && status.st_gid != sys(SYS_getegid));
  if (!changes || sys(SYS_prctl, PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1) return false;
  struct statfs file_system{};
  sys(SYS_fstatfs, file, &file_system);
  return (file_system.f_flags & ST_NOSUID) == 0;
}

bool read_headers(int file, ElfHeaders& headers) {
  headers.file = {};
  return headers.read_with([file](void* buffer, std::size_t size, std::uint64_t offset) {
    return sys(SYS_pread64, file, buffer, size, offset);
  });
}

long open_elf(ScopedDescriptor& file, const struct stat& status, Substitute substitute,
              ExecTarget& target) {
  ElfHeaders headers;
  if (!read_headers(file.get(), headers)) {
    if (classify(headers.file) == ElfKind::k32Bit) target.objection = Objection::k32Bit;
    return -ENOEXEC;
  }
  if (would_change_identity(file.get(), status)) {
    target.objection = Objection::kSetId;
    return -EPERM;
  }
  if (const Elf64_Phdr* segment = headers.find(PT_INTERP)) {
    char path[PATH_MAX] = {};
    const auto size = static_cast<long>(segment->p_filesz);
    if (size < 2 || size > PATH_MAX ||
        sys(SYS_pread64, file.get(), path, size, segment->p_offset) != size ||
        path[size - 1] != '\0') {
      return -ENOEXEC;
    }
    struct stat unused{};
    ScopedDescriptor interpreter(
        open_executable_or(substitute, AT_FDCWD, path, 0, unused, target.objection));
    if (!interpreter.valid()) return interpreter.get();
    if (!read_headers(interpreter.get(), headers)) return -ELIBBAD;
    target.interpreter = interpreter.release();
  }
  target.executable = file.release();
  return 0;
}

std::string_view trim(std::string_view text) {
  text = after(text, text.find_first_not_of(kBlanks));
  return first(text, text.find_last_not_of(kBlanks) + 1);
}

}  // namespace

void ExecTarget::close_files() {
  for (int* file : {&executable, &interpreter}) {
    if (*file >= 0) sys(SYS_close, *file);
    *file = -1;
  }
}

bool can_ask_kernel_about_exec() {
  return sys(SYS_execveat, AT_FDCWD, "/", kBadAddress, nullptr, 0) == -EACCES;
}

ScriptLine parse_script_line(std::string_view head) {
  if (!begins(head, "#!")) return {};
  const std::size_t end = head.find_first_of(std::string_view("\n\0", 2));
  const bool cut_off = end == std::string_view::npos && head.size() == kScriptHeadSize;
  std::string_view line = after(first(head, cut_off ? kScriptHeadSize - 1 : end), 2);
  line = after(line, line.find_first_not_of(kBlanks));
  const std::size_t blank = line.find_first_of(kBlanks);
  // Part of an argument may be lost, but not part of the interpreter's name.
  if (cut_off && blank == std::string_view::npos) return {};
  return {first(line, blank), trim(after(line, blank))};
}

long open_exec_target(int directory, const char* path, int flags, Substitute substitute,
                      ExecTarget& target) {
  if ((flags & ~(AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW)) != 0) return -EINVAL;
  const bool by_descriptor = directory != AT_FDCWD && path[0] != '/';
  if (by_descriptor) target.name << "/dev/fd/" << directory << (path[0] != '\0' ? "/" : "");
  target.name << path;
  // The interpreter of a script could not open that name.
  const bool name_goes = by_descriptor && sys(SYS_fcntl, directory, F_GETFD) == FD_CLOEXEC;

  Text<kScriptHeadSize> interpreter;
  for (int depth = 0; depth <= kMaxScriptDepth; ++depth) {
    struct stat status{};
    ScopedDescriptor file(
        open_executable_or(substitute, directory, path, flags, status, target.objection));
    if (!file.valid()) return file.get();
    char head[kScriptHeadSize];
    const long size = sys(SYS_pread64, file.get(), head, sizeof head, 0);
    if (failed(size)) return size;
    const ScriptLine line = parse_script_line({head, static_cast<std::size_t>(size)});
    if (line.interpreter.empty()) return open_elf(file, status, substitute, target);
    if (name_goes) return -ENOENT;

    const auto earlier = target.script_words;
    target.script_words = {};
    target.script_words << line.interpreter << "\n";
    if (!line.argument.empty()) target.script_words << line.argument << "\n";
    target.script_words << earlier.view();
    interpreter = {};
    path = (interpreter << line.interpreter).c_str();
    directory = AT_FDCWD;
    flags = 0;
  }
  return -ELOOP;
}

}  // namespace interpose
