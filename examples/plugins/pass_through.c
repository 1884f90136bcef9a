// The smallest plugin: it sees every call and changes nothing.
#include <mvx/plugin.h>

static enum mvx_action BeforeCall(struct mvx_call* call) {
  (void)call;
  return MVX_PROCEED;
}

const struct mvx_plugin mvx_plugin = {.version = MVX_PLUGIN_VERSION, .before_call = BeforeCall};
