// The start of a seeded follower. See protocol/seed.h.
//
// Its first process makes the others while none has any of the program's memory. Each then takes
// the credentials that the coordinator has planned for it, and only after that looks at its image.
// No thread runs before all processes are whole, since they may share memory.
#pragma once

#include "variants/state/replica.h"

namespace variants {

[[noreturn]] void start_from_snapshot(Replica& replica);

}  // namespace variants
