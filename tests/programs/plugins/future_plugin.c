// A plugin for a later version of the interface.
#include <mvx/plugin.h>

const struct mvx_plugin mvx_plugin = {.version = MVX_PLUGIN_VERSION + 1};
