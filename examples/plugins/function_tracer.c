// Prints each call of the named functions with its first three arguments, and each return.
//
//   mvx run --plugin function_tracer.so --plugin-arg NAME... -- PROGRAM
#include <inttypes.h>
#include <mvx/plugin.h>
#include <stdio.h>
#include <unistd.h>

static int output;

static const char* Start(const struct mvx_host* host, int argc, char** argv) {
  if (argc < 2) return "it needs --plugin-arg NAME";
  for (int i = 1; i < argc; ++i) {
    if (host->detour(argv[i]) != 0) return "there are too many names, or one is too long";
  }
  // The program may close its stderr.
  output = dup(STDERR_FILENO);
  return NULL;
}

static enum mvx_action BeforeFunction(struct mvx_function* function) {
  dprintf(output, "%d > %s(0x%" PRIx64 ", 0x%" PRIx64 ", 0x%" PRIx64 ")\n", function->tid,
          function->name, function->args[0], function->args[1], function->args[2]);
  return MVX_PROCEED;
}

static void AfterFunction(struct mvx_function* function) {
  dprintf(output, "%d < %s = 0x%" PRIx64 "\n", function->tid, function->name, function->result);
}

const struct mvx_plugin mvx_plugin = {
    .version = MVX_PLUGIN_VERSION,
    .start = Start,
    .before_function = BeforeFunction,
    .after_function = AfterFunction,
};
