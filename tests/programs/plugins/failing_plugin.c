// Goes wrong at the program's first call, in the way that its argument names.
#include <mvx/plugin.h>
#include <stdlib.h>
#include <string.h>

static const char* way;

static const char* Start(const struct mvx_host* host, int argc, char** argv) {
  (void)host;
  way = argv[argc - 1];
  return NULL;
}

static enum mvx_action BeforeCall(struct mvx_call* call) {
  (void)call;
  if (strcmp(way, "abort") == 0) abort();
  if (strcmp(way, "exit") == 0) exit(0);
  __builtin_trap();
}

const struct mvx_plugin mvx_plugin = {
    .version = MVX_PLUGIN_VERSION, .start = Start, .before_call = BeforeCall};
