// Two builds that differ only in what needs no rule. The first argument names the change, and the
// second the build that has it. The file `input` must exist.
#include <dlfcn.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>
#include <sys/uio.h>
#include <sys/utsname.h>

#include "tests/programs/support/builds.h"
#include "tests/programs/support/children.h"
#include "tests/programs/support/memory.h"
#include "tests/programs/support/signals.h"
#include "tests/programs/support/threads.h"

static bool changed;

static int OpenInput(void) {
  const int fd = open("input", O_RDONLY);
  CHECK(fd >= 0);
  return fd;
}

static void Clocks(void) {
  struct timespec before;
  CHECK(clock_gettime(CLOCK_REALTIME, &before) == 0);
  CompareBetweenVariants(&before, sizeof before);
  for (int i = 0; changed && i < 100; ++i) {
    struct timespec now;
    struct timeval day;
    CHECK(clock_gettime(CLOCK_MONOTONIC, &now) == 0);
    CHECK(gettimeofday(&day, NULL) == 0 && day.tv_sec >= before.tv_sec);
    CHECK(time(NULL) > 0 && __builtin_ia32_rdtsc() != 0);
  }
}

// The builds ask at different times, and must still get the same answers.
static void Ids(void) {
  if (changed) Say("between");
  const long ids[] = {getpid(), getppid(), ThreadId(), getuid(), geteuid(), getgid(), getegid()};
  if (!changed) Say("between");
  CompareBetweenVariants(ids, sizeof ids);
}

static void Randomness(void) {
  char bytes[16];
  CHECK(getrandom(bytes, sizeof bytes, 0) == sizeof bytes);
  CompareBetweenVariants(bytes, sizeof bytes);
  for (size_t size = 1; changed && size <= sizeof bytes; ++size) {
    CHECK(getrandom(bytes, size, 0) == (ssize_t)size);
  }
}

static void Probes(void) {
  if (!changed) return;
  struct stat status;
  struct utsname system;
  struct sysinfo memory;
  struct rlimit limit;
  char path[256];
  CHECK(stat("input", &status) == 0 && status.st_size > 0);
  CHECK(access("input", R_OK) == 0);
  CHECK_FAILS(access("missing", F_OK), ENOENT);
  CHECK_FAILS(open("missing", O_RDONLY), ENOENT);
  CHECK_FAILS(readlink("input", path, sizeof path), EINVAL);
  CHECK(getcwd(path, sizeof path) != NULL);
  CHECK(uname(&system) == 0 && strcmp(system.sysname, "Linux") == 0);
  CHECK(sysinfo(&memory) == 0 && memory.totalram > 0);
  CHECK(getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur > 0);
}

// Natively the extra descriptor would shift the next one.
static void Descriptors(void) {
  const int extra = changed ? OpenInput() : -1;
  const int shared = CreateFile("output", 0644, "text");
  Say("descriptor %d", shared);
  if (changed) {
    AwaitByte(extra);
    CHECK(close(extra) == 0);
  }
  CHECK(close(shared) == 0);
}

static long Succeeded(long result) {
  CHECK(result >= 0);
  return result;
}

#define EITHER(special, general) Succeeded(changed ? syscall special : syscall general)

static void EquivalentCalls(void) {
  const int flags = O_WRONLY | O_CREAT | O_TRUNC;
  const struct iovec text = {"text", 4};
  struct stat status;
  int ends[2];
  EITHER((SYS_mkdir, "folder", 0755), (SYS_mkdirat, AT_FDCWD, "folder", 0755));
  const long fd = EITHER((SYS_open, "a", flags, 0644), (SYS_openat, AT_FDCWD, "a", flags, 0644));
  EITHER((SYS_write, fd, "text", 4L), (SYS_writev, fd, &text, 1L));
  EITHER((SYS_fstat, fd, &status), (SYS_newfstatat, fd, "", &status, AT_EMPTY_PATH));
  CHECK(status.st_size == 4 && close(fd) == 0);
  EITHER((SYS_rename, "a", "b"), (SYS_renameat, AT_FDCWD, "a", AT_FDCWD, "b"));
  EITHER((SYS_stat, "b", &status), (SYS_newfstatat, AT_FDCWD, "b", &status, 0));
  CompareBetweenVariants(&status.st_ino, sizeof status.st_ino);
  EITHER((SYS_unlink, "b"), (SYS_unlinkat, AT_FDCWD, "b", 0));
  EITHER((SYS_rmdir, "folder"), (SYS_unlinkat, AT_FDCWD, "folder", AT_REMOVEDIR));
  EITHER((SYS_pipe, ends), (SYS_pipe2, ends, 0));
  CHECK(close(ends[0]) == 0 && close(ends[1]) == 0);
}

static void WriteInPieces(int fd, const char* bytes, size_t size, size_t piece) {
  for (size_t done = 0; done < size; done += piece) {
    const size_t count = size - done < piece ? size - done : piece;
    CHECK(write(fd, bytes + done, count) == (ssize_t)count);
  }
}

static void Output(void) {
  static const char kLine[] = "one line in several pieces\n";
  WriteInPieces(STDOUT_FILENO, kLine, strlen(kLine), changed ? 5 : sizeof kLine);
}

// Neither size of piece is a multiple of the other.
static void LargeOutput(void) {
  static char bytes[300000];
  for (size_t i = 0; i < sizeof bytes; ++i) bytes[i] = (char)(i % 251);
  const int fd = CreateFile("output", 0644, "");
  WriteInPieces(fd, bytes, sizeof bytes, changed ? 4096 : 70001);
  CHECK(close(fd) == 0);
}

static void SayChecksumAndClose(int fd) {
  unsigned char buffer[4096];
  unsigned sum = 0;
  for (ssize_t count; (count = read(fd, buffer, changed ? 7 : sizeof buffer)) != 0;) {
    CHECK(count > 0);
    for (ssize_t i = 0; i < count; ++i) sum = sum * 31 + buffer[i];
  }
  Say("checksum %u", sum);
  CHECK(close(fd) == 0);
}

static void FileInput(void) { SayChecksumAndClose(OpenInput()); }

// Unlike a file, a pipe cannot be read a second time.
// Reads the end of the file, as tail does with blocks of another size.
static void Seeks(void) {
  char text[4096];
  const int fd = OpenInput();
  const long size = changed ? 4096 : 512;
  CHECK(lseek(fd, -size, SEEK_END) > 0 && read(fd, text, size) == size);
  Say("%.3s", text + size - 3);
  CHECK(close(fd) == 0);
}

static void PipeInput(void) {
  const struct Pipe pipe = MakePipe(0);
  CHECK(dprintf(pipe.writer, "%0100d", 12345) == 100 && close(pipe.writer) == 0);
  SayChecksumAndClose(pipe.reader);
}

static void Hints(void) {
  const int fd = CreateFile("output", 0644, "text");
  char* memory = MapAnonymous(kPageSize, PROT_READ);
  if (changed) {
    CHECK(posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED) == 0);
    CHECK(madvise(memory, kPageSize, MADV_RANDOM) == 0);
    CHECK(prctl(PR_SET_NAME, "renamed") == 0);
  }
  CHECK(close(fd) == 0);
}

HANDLER(Announce) { Say("signal %d", signal); }

static void Handlers(void) {
  static char stack[1 << 16];
  if (changed) {
    const stack_t alternate = {.ss_sp = stack, .ss_size = sizeof stack};
    CHECK(sigaltstack(&alternate, NULL) == 0);
    Handle(SIGUSR2, Announce, 0);
    ChangeMask(SIG_BLOCK, SIGHUP);
  }
  Handle(SIGUSR1, Announce, changed ? SA_ONSTACK : 0);
  CHECK(raise(SIGUSR1) == 0);
}

static void Memory(void) {
  const size_t size = changed ? 1 << 24 : kPageSize;
  char* memory = MapAnonymous(size, PROT_READ | PROT_WRITE);
  memory[size - 1] = 1;
  if (!changed) return;
  CHECK(mprotect(memory, kPageSize, PROT_READ) == 0 && munmap(memory, size) == 0);
  CHECK(sbrk(1 << 20) != (void*)-1);
}

static void Library(void) {
  if (!changed) return;
  void* library = dlopen("libm.so.6", RTLD_NOW);
  CHECK(library != NULL && dlsym(library, "cos") != NULL && dlclose(library) == 0);
}

static void SeveralChanges(void) {
  Clocks();
  Probes();
  Memory();
  Output();
}

THREAD(ChangeInTurn) {
  static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
  Lock(&turn);
  SeveralChanges();
  Unlock(&turn);
  return NULL;
}

static void Threads(void) { RunThreads(3, ChangeInTurn); }
static void Child(void) { ExpectExit(Spawn(SeveralChanges), 0); }

static const struct {
  const char* name;
  void (*act)(void);
} kChanges[] = {
    {"clocks", Clocks},
    {"ids", Ids},
    {"randomness", Randomness},
    {"probes", Probes},
    {"descriptors", Descriptors},
    {"equivalent-calls", EquivalentCalls},
    {"output", Output},
    {"large-output", LargeOutput},
    {"file-input", FileInput},
    {"seeks", Seeks},
    {"pipe-input", PipeInput},
    {"hints", Hints},
    {"handlers", Handlers},
    {"memory", Memory},
    {"library", Library},
    {"threads", Threads},
    {"child", Child},
};

int main(int argc, char** argv) {
  CHECK(argc == 3);
  changed = IsBuild(argv[2]);
  for (int round = 0; round < kRounds; ++round) {
    NAMED(kChanges, argv[1])->act();
    Say("round %d", round);
  }
  return 0;
}
