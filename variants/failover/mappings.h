// A leader maps shared files and System V segments themselves, and a follower its mirrors of them.
// In a handover the two swap.
#pragma once

#include "variants/replica.h"

namespace variants {

void map_real_files(const Replica& replica);
// The coordinator has filled the mirrors with what the files hold now.
void map_mirrors(const Replica& replica);

}  // namespace variants
