// Refuses mkdir of "forbidden". Before it lets another go ahead, it waits for the program to answer
// in the word that the third argument points to.
#include <errno.h>
#include <mvx/plugin.h>
#include <string.h>
#include <sys/syscall.h>

static const struct mvx_host* program;

static const char* Start(const struct mvx_host* host, int argc, char** argv) {
  (void)argc, (void)argv;
  program = host;
  return NULL;
}

static enum mvx_action Check(struct mvx_call* call) {
  if (call->number != SYS_mkdir) return MVX_PROCEED;
  char path[sizeof "forbidden"] = "";
  program->read(path, call->args[0], sizeof path - 1);
  call->result = -EPERM;
  if (strcmp(path, "forbidden") == 0) return MVX_ANSWER;
  int step = 1;
  program->write(call->args[2], &step, sizeof step);
  while (step != 2) program->read(&step, call->args[2], sizeof step);
  return MVX_PROCEED;
}

const struct mvx_plugin mvx_plugin = {
    .version = MVX_PLUGIN_VERSION, .start = Start, .before_call = Check};
