// Tries what a plugin cannot do, and refuses to start if any of it works.
#include <errno.h>
#include <mvx/plugin.h>
#include <signal.h>
#include <unistd.h>

static const char* Start(const struct mvx_host* host, int argc, char** argv) {
  (void)host, (void)argc, (void)argv;
  if (fork() != -1 || errno != ENOSYS) return "it could fork";
  if (execl("/bin/true", "true", NULL) != -1 || errno != ENOSYS) return "it could execute";
  return signal(SIGTERM, _exit) == SIG_ERR ? "its handler was not passed over in silence" : NULL;
}

const struct mvx_plugin mvx_plugin = {.version = MVX_PLUGIN_VERSION, .start = Start};
