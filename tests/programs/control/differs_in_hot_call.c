// Once its input has ended it makes the same call several times. The last time, its followers
// differ in the way that the argument names.
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "tests/programs/support/variants.h"

static int file;
static int ends[2];

static void Call(bool differ) { syscall(differ ? SYS_getuid : SYS_getgid); }
static void Number(bool differ) { lseek(file, differ, SEEK_SET); }
static void Descriptor(bool differ) { syscall(SYS_write, differ ? ends[0] : file, "a", 1); }
static void Length(bool differ) { syscall(SYS_write, file, "ab", 1 + differ); }
static void Pointer(bool differ) { syscall(SYS_fstat, file, differ ? NULL : &(struct stat){0}); }
static void Path(bool differ) { syscall(SYS_openat, AT_FDCWD, differ ? "ab" : "ac", O_RDONLY); }
static void Offset(bool differ) { sendfile(ends[0], file, &(off_t){differ}, 1); }

static void Option(bool differ) {
  setsockopt(ends[0], SOL_SOCKET, SO_KEEPALIVE, &(int){differ}, sizeof(int));
}

// mvx compares blocks of 32 bytes, then words, then bytes.
static void WriteDifferingAt(size_t place, bool differ) {
  char bytes[32 + 8 + 3] = {0};
  bytes[place] = differ;
  syscall(SYS_write, file, bytes, sizeof bytes);
}

static void Block(bool differ) { WriteDifferingAt(31, differ); }
static void Word(bool differ) { WriteDifferingAt(39, differ); }
static void Byte(bool differ) { WriteDifferingAt(42, differ); }

static void WriteAfterSame(char* text) {
  const struct iovec parts[] = {{"same", 4}, {text, strlen(text)}};
  syscall(SYS_writev, file, parts, 2);
}

static void Segment(bool differ) { WriteAfterSame(differ ? "b" : "a"); }
static void LongerVector(bool differ) { WriteAfterSame(differ ? "a" : ""); }
static void ShorterVector(bool differ) { WriteAfterSame(differ ? "" : "a"); }

static const struct {
  const char* name;
  void (*act)(bool differ);
} kWays[] = {
    {"call", Call},
    {"number", Number},
    {"descriptor", Descriptor},
    {"length", Length},
    {"pointer", Pointer},
    {"path", Path},
    {"offset", Offset},
    {"option", Option},
    {"block", Block},
    {"word", Word},
    {"byte", Byte},
    {"segment", Segment},
    {"longer-vector", LongerVector},
    {"shorter-vector", ShorterVector},
};

int main(int argc, char** argv) {
  CHECK(argc == 2);
  size_t way = 0;
  while (strcmp(kWays[way].name, argv[1]) != 0) CHECK(++way < COUNT_OF(kWays));
  file = open("file", O_RDWR | O_CREAT, 0600);
  CHECK(file >= 0 && socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);

  const bool differ = IsFollower();
  Say("ready");
  AwaitEnd(STDIN_FILENO);
  for (int round = 1; round <= kRounds; ++round) kWays[way].act(differ && round == kRounds);
  Say("finished");
  return 0;
}
