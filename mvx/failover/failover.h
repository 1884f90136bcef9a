// Changing the leader: for `mvx promote`, or when the leader has crashed or been killed.
#pragma once

#include "mvx/control/commands.h"
#include "mvx/divergence/divergences.h"

namespace mvx {

void add_failover(Supervisor& supervisor, Divergences& divergences, Commands& commands);

// Its parts besides the Promoter, for a run that has failover.
void add_contexts(Supervisor& supervisor);
void add_placeholders(Supervisor& supervisor);

}  // namespace mvx
