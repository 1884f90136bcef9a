// Making the program's memory from an image. See saved_memory.h.
#pragma once

#include "variants/seeding/pointer_guess.h"
#include "variants/state/replica.h"

namespace variants {

void restore_mappings(Carrier& carrier, const Replica& replica);
// One list of runs.
void restore_pages(Carrier& carrier, const PointerGuess& guess);

}  // namespace variants
