// Makes these functions use the system calls that glibc used before 2.33, which are the ones that
// vsftpd's seccomp filter allows. The kernel's structures are the same as glibc's.
#include <sys/syscall.h>
#include <unistd.h>

int stat64(const char* path, void* status) { return (int)syscall(SYS_stat, path, status); }
int lstat64(const char* path, void* status) { return (int)syscall(SYS_lstat, path, status); }
int fstat64(int fd, void* status) { return (int)syscall(SYS_fstat, fd, status); }

int select(int count, void* readable, void* writable, void* exceptional, void* timeout) {
  return (int)syscall(SYS_select, count, readable, writable, exceptional, timeout);
}
