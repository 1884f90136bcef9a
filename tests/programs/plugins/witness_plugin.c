// Changes nothing that it is shown, but spoils all the state that C code may. Its arguments are a
// log and the functions to detour. Each process logs its start, and at its end how many hooks ran.
#include <errno.h>
#include <fcntl.h>
#include <mvx/plugin.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define EACH_VECTOR(text) ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n" text "\n.endr"

static int log_file;
static atomic_long calls, functions;
static _Thread_local volatile char scribbles[512];

__attribute__((noinline)) static void Spoil(void) {
  errno = EDOM;
  for (size_t i = 0; i < sizeof scribbles; ++i) scribbles[i] = -1;
  const unsigned round_upward = 0x5f80;
  __asm__ volatile("fninit; ldmxcsr %0\n" EACH_VECTOR("pcmpeqd %%xmm\\n, %%xmm\\n")
                   :
                   : "m"(round_upward));
  if (__builtin_cpu_supports("avx2"))
    __asm__ volatile(EACH_VECTOR("vpcmpeqd %%ymm\\n, %%ymm\\n, %%ymm\\n") :);
  if (__builtin_cpu_supports("avx512f"))
    __asm__ volatile("kxnorw %k1, %k1, %k1; vpternlogd $0xff, %zmm31, %zmm31, %zmm31");
}

static const char* Start(const struct mvx_host* host, int argc, char** argv) {
  if (calls != 0) return "this is no fresh copy";
  if (getenv("LD_PRELOAD") != NULL) return "LD_PRELOAD is set";
  if (fork() != -1) return "it can fork";
  char byte = 0;
  if (host->read(&byte, 1, 1) != 0 || host->write(1, &byte, 1) != 0) return "page zero is there";
  for (int i = 2; i < argc; ++i) host->detour(argv[i]);
  log_file = open(argv[1], O_WRONLY | O_CREAT | O_APPEND, 0666);
  if (log_file < 896 || log_file > 1023) return "the log has a wrong descriptor";
  const char* motto = getenv("MOTTO");
  dprintf(log_file, "start %d%s\n", getpid(), motto != NULL ? motto : "");
  Spoil();
  return NULL;
}

static void Finish(void) {
  dprintf(log_file, "finish %d calls %ld functions %ld\n", getpid(), calls, functions);
}

static enum mvx_action BeforeCall(struct mvx_call* call) {
  (void)call;
  ++calls;
  Spoil();
  return MVX_PROCEED;
}

static void AfterCall(struct mvx_call* call) {
  (void)call;
  // A failing call of its own, which no hook may see.
  close(-1);
  Spoil();
}

static uint64_t OnRdtsc(uint64_t counter) {
  Spoil();
  return counter;
}

static enum mvx_action BeforeFunction(struct mvx_function* function) {
  (void)function;
  ++functions;
  Spoil();
  return MVX_PROCEED;
}

static void AfterFunction(struct mvx_function* function) {
  (void)function;
  Spoil();
}

const struct mvx_plugin mvx_plugin = {MVX_PLUGIN_VERSION, Start,   Finish,         BeforeCall,
                                      AfterCall,          OnRdtsc, BeforeFunction, AfterFunction};
