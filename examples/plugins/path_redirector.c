// Makes a path, and everything below it, stand for another. The first rule that fits applies.
// Paths are compared as the program spells them, so this is a convenience and confines nothing.
//
//   mvx run --plugin path_redirector.so --plugin-arg FROM=TO... -- PROGRAM
#include <errno.h>
#include <limits.h>
#include <mvx/plugin.h>
#include <stdio.h>
#include <string.h>

enum { kArguments = 6 };

static const struct mvx_host* mvx;
static char** rules;
// The kernel reads a new path after the hook has returned.
static _Thread_local char new_paths[kArguments][PATH_MAX];

static const char* Start(const struct mvx_host* host, int argc, char** argv) {
  mvx = host;
  rules = argv + 1;
  if (argc < 2) return "it needs --plugin-arg FROM=TO";
  for (int i = 1; i < argc; ++i) {
    const char* equals = strchr(argv[i], '=');
    if (equals == NULL || equals == argv[i] || equals[1] == '\0')
      return "each argument must be FROM=TO";
  }
  return NULL;
}

// Returns the length that the new path needs, or 0 if no rule fits.
static int Redirect(const char* path, char* new_path) {
  for (char** rule = rules; *rule != NULL; ++rule) {
    const char* to = strchr(*rule, '=') + 1;
    size_t length = to - 1 - *rule;
    if ((*rule)[length - 1] == '/') --length;
    if (strncmp(path, *rule, length) == 0 && (path[length] == '\0' || path[length] == '/'))
      return snprintf(new_path, PATH_MAX, "%s%s", to, path + length);
  }
  return 0;
}

static enum mvx_action BeforeCall(struct mvx_call* call) {
  for (int i = 0; i < kArguments; ++i) {
    if ((call->path_args >> i & 1) == 0) continue;
    char path[PATH_MAX];
    const size_t size = mvx->read(path, call->args[i], sizeof path);
    // The kernel has its own answers to a bad pointer, an endless path and an empty one.
    if (memchr(path, '\0', size) == NULL || path[0] == '\0') continue;
    const int length = Redirect(path, new_paths[i]);
    if (length >= PATH_MAX) {
      call->result = -ENAMETOOLONG;
      return MVX_ANSWER;
    }
    if (length > 0) call->args[i] = (uintptr_t)new_paths[i];
  }
  return MVX_PROCEED;
}

const struct mvx_plugin mvx_plugin = {
    .version = MVX_PLUGIN_VERSION,
    .start = Start,
    .before_call = BeforeCall,
};
