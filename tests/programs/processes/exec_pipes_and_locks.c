// At execve a close-on-exec pipe gives EOF, and POSIX locks stay with the process.
#include "tests/programs/support/children.h"
#include "tests/programs/support/io.h"

static const struct flock kWholeFile = {.l_type = F_WRLCK, .l_whence = SEEK_SET};

static pid_t LockHolder(int fd) {
  struct flock lock = kWholeFile;
  CHECK(fcntl(fd, F_GETLK, &lock) == 0);
  return lock.l_type == F_UNLCK ? 0 : lock.l_pid;
}

int main(void) {
  const int file = CreateFile("locked", 0600, "");
  const struct Pipe executed = MakePipe(O_CLOEXEC);
  const struct Pipe input = MakePipe(O_CLOEXEC);
  const struct Pipe output = MakePipe(O_CLOEXEC);

  const pid_t child = Fork();
  if (child == 0) {
    CHECK(fcntl(file, F_SETLK, &kWholeFile) == 0);
    CHECK(dup2(input.reader, STDIN_FILENO) >= 0 && dup2(output.writer, STDOUT_FILENO) >= 0);
    execl("/bin/cat", "cat", NULL);
    CHECK(!"exec succeeds");
  }

  CHECK(close(executed.writer) == 0);
  AwaitEnd(executed.reader);
  // The echo shows that the new program is fully started.
  SendByte(input.writer);
  AwaitByte(output.reader);
  Say("EOF while the child still runs");

  CHECK(LockHolder(file) == child);
  CHECK(close(input.writer) == 0);
  ExpectExit(child, 0);
  CHECK(LockHolder(file) == 0);
  Say("the lock lasted until the child ended");
  return 0;
}
