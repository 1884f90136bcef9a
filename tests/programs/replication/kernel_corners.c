// Usage: kernel_corners KIND
//
// Relies on some corner of the kernel's behaviour, and says what it sees.
#include <arpa/inet.h>
#include <fcntl.h>
#include <setjmp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <x86intrin.h>

#include "tests/programs/support/builds.h"
#include "tests/programs/support/children.h"
#include "tests/programs/support/io.h"
#include "tests/programs/support/memory.h"
#include "tests/programs/support/signals.h"
#include "tests/programs/support/variants.h"

// A call that runs into a guard page keeps what it has stored before that.
static void Guard(void) {
  const struct Pipe pipe = MakePipe(0);
  CHECK(write(pipe.writer, "abcdefgh", 8) == 8);
  for (int round = 0; round < kRounds; ++round) {
    char* end = MapUpToGuard(kPageSize) - 4;
    Say("read: %zd, %.4s", read(pipe.reader, end, 8), end);

    // The pointer beyond the data is left alone.
    struct {
      char text[8];
      const char* kept;
    } first = {"", "kept"};
    end = MapUpToGuard(kPageSize) - 2;
    const struct iovec parts[] = {{first.text, 4}, {end, 8}, {(void*)&first.kept, 8}};
    const ssize_t result = readv(pipe.reader, parts, 3);
    Say("readv: %zd, %.4s %.2s %s", result, first.text, end, first.kept);

    uid_t real = 12345;
    CHECK_FAILS(syscall(SYS_getresuid, &real, Opaque(8), Opaque(8)), EFAULT);
    Say("getresuid: %d", real == getuid());
  }
}

// The pipe's first page is counted, and some of its second is stored too.
static void PartialSuccess(void) {
  static char data[2 * kPageSize];
  memset(data, 'x', sizeof data);
  for (int round = 0; round < kRounds; ++round) {
    const struct Pipe pipe = MakePipe(0);
    CHECK(write(pipe.writer, data, sizeof data) == sizeof data);
    char* buffer = MapUpToGuard(2 * kPageSize) - kPageSize - 64;
    const ssize_t result = read(pipe.reader, buffer, sizeof data);
    Say("read: %zd, then %d", result, buffer[kPageSize + 10]);
  }
}

static void ConnectByTcp(int ends[2]) {
  struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
  socklen_t size = sizeof address;
  const int listener = socket(AF_INET, SOCK_STREAM, 0);
  CHECK(bind(listener, (void*)&address, size) == 0 && listen(listener, 1) == 0);
  CHECK(getsockname(listener, (void*)&address, &size) == 0);
  ends[0] = socket(AF_INET, SOCK_STREAM, 0);
  CHECK(connect(ends[0], (void*)&address, size) == 0);
  ends[1] = accept(listener, NULL, NULL);
}

static void Sleep(void) { pause(); }

// Each variant's own garbage has to survive a call that stores nothing over it.
static void Untouched(void) {
  int ends[2];
  ConnectByTcp(ends);
  const pid_t child = Spawn(Sleep);
  for (int round = 0; round < kRounds; ++round) {
    char before[128];
    union {
      char bytes[sizeof before];
      int status;
      siginfo_t info;
    } buffer;
    Scribble(before, sizeof before);
    memcpy(&buffer, before, sizeof before);
    CHECK(write(ends[0], "1234567812345678", 16) == 16);
    CHECK(recv(ends[1], &buffer, 8, MSG_TRUNC) == 8);
    struct msghdr message = {.msg_iov = &(struct iovec){&buffer, 8}, .msg_iovlen = 1};
    CHECK(recvmsg(ends[1], &message, MSG_TRUNC) == 8);
    CHECK(waitpid(child, &buffer.status, WNOHANG) == 0);
    CHECK(memcmp(buffer.bytes, before, sizeof before) == 0);
    CHECK(waitid(P_PID, child, &buffer.info, WEXITED | WNOHANG) == 0 && buffer.info.si_pid == 0);
    CHECK(memcmp(buffer.bytes + 32, before + 32, sizeof before - 32) == 0);
  }
  CHECK(kill(child, SIGKILL) == 0);
  ExpectDeath(child, SIGKILL);
  Say("untouched");
}

static void HighDescriptors(void) {
  enum { kLimit = 2048 };
  struct rlimit limit;
  CHECK(getrlimit(RLIMIT_NOFILE, &limit) == 0);
  if (limit.rlim_max < kLimit) Skip("the limit on descriptors is too low");
  CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){kLimit, kLimit}) == 0);
  const struct Pipe empty = MakePipe(0);
  const struct Pipe full = MakePipe(0);
  SendByte(full.writer);
  CHECK(dup2(empty.reader, kLimit - 2) >= 0 && dup2(full.reader, kLimit - 1) >= 0);
  for (int round = 0; round < kRounds; ++round) {
    uint64_t set[kLimit / 64] = {[kLimit / 64 - 1] = 3UL << 62};
    const int count = select(kLimit, (fd_set*)set, NULL, NULL, &(struct timeval){1, 0});
    Say("select: %d, %lu", count, set[kLimit / 64 - 1] >> 62);
  }
}

__attribute__((aligned(kPageSize), noinline, section("moved_text"))) static uint64_t Counter(void) {
  return __rdtsc();
}

// Tools that put a program's text in huge pages copy it, and put the copy in its place.
static void MoveText(bool by_mremap) {
  void* text = (void*)Counter;
  char* copy = memcpy(MapAnonymous(kPageSize, PROT_READ | PROT_WRITE), text, kPageSize);
  if (by_mremap) {
    CHECK(mprotect(copy, kPageSize, PROT_READ | PROT_EXEC) == 0);
    CHECK(mremap(copy, kPageSize, kPageSize, MREMAP_MAYMOVE | MREMAP_FIXED, text) == text);
  } else {
    // Nothing else on that page is needed until it is back.
    CHECK(mmap(text, kPageSize, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
               0) == text);
    memcpy(text, copy, kPageSize);
    CHECK(mprotect(text, kPageSize, PROT_READ | PROT_EXEC) == 0);
  }
  for (int round = 0; round < 2 * kRounds; ++round) {
    const uint64_t count = Counter();
    CompareBetweenVariants(&count, sizeof count);
  }
  Say("counted");
}

static void Moved(void) { MoveText(true); }
static void Copied(void) { MoveText(false); }
static void MovedWhenBusy(void) {
  for (int round = 0; round < 10; ++round) CHECK(Counter() + round > 0);
  MoveText(true);
}

static sigjmp_buf after_fault;
HANDLER(OnFault) { siglongjmp(after_fault, info->si_code); }

static void ReadCounter(void) { Say("%d", Counter() > 0); }

static void CounterFaults(void) {
  CHECK(prctl(PR_SET_TSC, PR_TSC_SIGSEGV) == 0);
  ExpectDeath(Spawn(ReadCounter), SIGSEGV);
  Handle(SIGSEGV, OnFault, 0);
  for (volatile int round = 0; round < 2 * kRounds; ++round) {
    const int code = sigsetjmp(after_fault, 1);
    code == 0 ? ReadCounter() : Say("fault: %d", code);
  }
  CHECK(prctl(PR_SET_TSC, PR_TSC_ENABLE) == 0);
  ReadCounter();
}

static void TryToWrite(const char* path) {
  for (int round = 0; round < kRounds; ++round) {
    const int fd = open(path, round == 0 ? O_RDONLY | O_TRUNC : O_WRONLY);
    Say("open: %s", fd < 0 ? strerror(errno) : "opened");
    close(fd);
  }
  Say("truncate: %s", truncate(path, 0) != 0 ? strerror(errno) : "done");
}

// The working folder has a copy of cat.
static void Busy(void) {
  const struct Pipe input = MakePipe(O_CLOEXEC);
  const struct Pipe output = MakePipe(O_CLOEXEC);
  const pid_t child = Fork();
  if (child == 0) {
    CHECK(dup2(input.reader, STDIN_FILENO) >= 0 && dup2(output.writer, STDOUT_FILENO) >= 0);
    execl("./cat", "cat", NULL);
  }
  SendByte(input.writer);
  AwaitByte(output.reader);
  TryToWrite("cat");
  CHECK(close(input.writer) == 0);
  ExpectExit(child, 0);
  CHECK(open("cat", O_WRONLY) >= 0);
  execl("./cat", "cat", NULL);
  Say("execve: %s", strerror(errno));
}

// The holes of a sparse file are looked for without moving a position that another process uses.
static void SharedPosition(void) {
  enum { kSize = 64 << 20, kSteps = 2000 };
  const int fd = open("sparse", O_RDWR | O_CREAT, 0600);
  CHECK(ftruncate(fd, kSize) == 0 && pwrite(fd, "end", 3, kSize - 3) == 3);
  const pid_t child = Fork();
  if (child == 0) {
    for (off_t step = 1; step <= kSteps; ++step) CHECK(lseek(fd, 1, SEEK_CUR) == step);
    _exit(0);
  }

  for (int round = 0; round < kRounds; ++round) {
    char* data = mmap(NULL, kSize, PROT_READ, MAP_SHARED, fd, 0);
    CHECK(data != MAP_FAILED);
    Say("%.3s", data + kSize - 3);
    CHECK(munmap(data, kSize) == 0);
  }
  ExpectExit(child, 0);
}

int main(int argc, char** argv) {
  static const struct {
    const char* name;
    void (*run)(void);
  } kKinds[] = {{"guard", Guard},         {"partial-success", PartialSuccess},
                {"untouched", Untouched}, {"high-descriptors", HighDescriptors},
                {"moved", Moved},         {"moved-when-busy", MovedWhenBusy},
                {"copied", Copied},       {"counter-faults", CounterFaults},
                {"busy", Busy},           {"shared-position", SharedPosition}};
  CHECK(argc == 2);

  NAMED(kKinds, argv[1])->run();
  return 0;
}
