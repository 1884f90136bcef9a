// Answers and changes the calls of the program `meddled`, and the functions of `detoured`.
#include <ctype.h>
#include <errno.h>
#include <mvx/plugin.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

#include "tests/programs/plugins/meddling.h"

static const struct mvx_host* mvx;

static const char* Start(const struct mvx_host* host, int argc, char** argv) {
  mvx = host;
  for (int i = 1; i < argc; ++i) host->detour(argv[i]);
  return NULL;
}

static enum mvx_action Answer(struct mvx_call* call, long result) {
  call->result = result;
  return MVX_ANSWER;
}

static enum mvx_action BeforeCall(struct mvx_call* call) {
  switch (call->number) {
    case SYS_getppid:
      return Answer(call, 4242);
    case SYS_unlink:
      return Answer(call, -EROFS);
    case SYS_mmap:
      return call->args[1] == kRefusedSize ? Answer(call, -ENOMEM) : MVX_PROCEED;
    case SYS_read:
      if (call->args[0] != kInventedInput) break;
      return Answer(call, (long)mvx->write(call->args[1], "invented", 8));
    case SYS_write:
      if (call->args[0] == kOtherStdout) call->args[0] = STDOUT_FILENO;
      break;
    case SYS_clock_gettime: {
      const struct timespec time = {.tv_sec = call->from_vdso ? 1000 : 2000};
      mvx->write(call->args[1], &time, sizeof time);
      return Answer(call, 0);
    }
    case SYS_execve:
      call->args[0] = (uintptr_t)"/bin/echo";
      break;
    case kInventedCall:
      return Answer(call, (long)(call->args[0] + call->args[5]));
  }
  return MVX_PROCEED;
}

static void AfterCall(struct mvx_call* call) {
  if (call->number == SYS_lseek && call->args[0] == kShoutingInput) call->result += 100;
  if (call->number == SYS_gettimeofday) {
    const struct timeval time = {.tv_sec = 3000};
    mvx->write(call->args[0], &time, sizeof time);
  }
  if (call->number == SYS_read && call->args[0] == kShoutingInput) {
    for (long i = 0; i < call->result; ++i)
      ((char*)call->args[1])[i] = toupper(((char*)call->args[1])[i]);
  }
}

static uint64_t OnRdtsc(uint64_t counter) { return counter != 0 ? 0x1122334455667788 : 0; }

static int Is(const struct mvx_function* function, const char* name) {
  return strcmp(function->name, name) == 0;
}

static enum mvx_action BeforeFunction(struct mvx_function* function) {
  if (Is(function, "Sum")) function->args[5] = 1000;
  // Each variant must get this pointer in terms of its own addresses.
  if (Is(function, "Length")) function->args[0] += 2;
  if (!Is(function, "Refused") && !Is(function, "a64l")) return MVX_PROCEED;
  function->result = 77;
  return MVX_ANSWER;
}

static void AfterFunction(struct mvx_function* function) {
  if (Is(function, "Depth")) function->result += 10 * function->args[0];
  if (Is(function, "Same")) ++function->result;
}

const struct mvx_plugin mvx_plugin = {MVX_PLUGIN_VERSION, Start,   NULL,           BeforeCall,
                                      AfterCall,          OnRdtsc, BeforeFunction, AfterFunction};
