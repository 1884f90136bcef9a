// A failed execve returns its error and changes nothing. The argument is a program whose ELF
// interpreter is missing.
#include "tests/programs/support/io.h"
#include "tests/programs/support/memory.h"
#include "tests/programs/support/signals.h"
#include "tests/programs/support/sites.h"

static char* const kArguments[] = {"name", NULL};
static volatile sig_atomic_t handled;

HANDLER(Count) { ++handled; }

static void Try(const char* what, const char* path, char* const* arguments, int error) {
  for (int round = 0; round < kRounds; ++round) CHECK_FAILS(execv(path, arguments), error);
  Say("%s: %s", what, strerrorname_np(error));
}

static void TryFile(const char* name, mode_t mode, const char* text, int error) {
  CHECK(close(CreateFile(name, mode, text)) == 0);
  Try(name, name, kArguments, error);
}

int main(int argc, char** argv) {
  CHECK(argc == 2);
  Handle(SIGUSR1, Count, 0);
  const struct Pipe closed_on_exec = MakePipe(O_CLOEXEC);

  Try("missing", "missing", kArguments, ENOENT);
  Try("folder", ".", kArguments, EACCES);
  Try("below a file", "/bin/sh/x", kArguments, ENOTDIR);
  Try("no ELF interpreter", argv[1], kArguments, ENOENT);
  TryFile("not-executable", 0644, "#!/bin/sh\n", EACCES);
  TryFile("empty", 0755, "", ENOEXEC);
  TryFile("text", 0755, "echo no shebang\n", ENOEXEC);
  TryFile("cut-elf", 0755, "\177ELF\2\1\1", ENOEXEC);
  TryFile("blank-shebang", 0755, "#!\n", ENOEXEC);
  TryFile("no-interpreter", 0755, "#!./missing\n", ENOENT);
  TryFile("own-interpreter", 0755, "#!./own-interpreter\n", ELOOP);

  char* const bad_argument[] = {"name", Opaque(8), NULL};
  Try("bad path", Opaque(8), kArguments, EFAULT);
  Try("bad vector", "/bin/true", Opaque(8), EFAULT);
  Try("bad argument", "/bin/true", bad_argument, EFAULT);

  // One argument may have 128 KB.
  static char huge[256 << 10];
  memset(huge, 'x', sizeof huge - 1);
  char* const huge_argument[] = {"name", huge, NULL};
  Try("huge argument", "/bin/true", huge_argument, E2BIG);

  SendByte(closed_on_exec.writer);
  CHECK(raise(SIGUSR1) == 0 && handled == 1);
  UseNewSites();
  return 0;
}
