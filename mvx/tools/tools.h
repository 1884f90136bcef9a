// The coordinator's part in fault injection, flow policies, plugins and tracing. Each function adds
// its feature to a run if the options ask for it, and throws if they are bad.
#pragma once

#include "mvx/divergence/divergences.h"
#include "mvx/outputs/outputs.h"

namespace mvx {

void add_injection(Supervisor& supervisor);
void add_flow_check(Supervisor& supervisor, Divergences& divergences, const Outputs& outputs);
void add_plugins(Supervisor& supervisor);
void add_tracing(Supervisor& supervisor, Outputs& outputs);

}  // namespace mvx
