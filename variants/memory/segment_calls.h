// The System V segments that a process has attached.
#pragma once

#include "variants/state/vocabulary.h"

namespace variants {

// For a snapshot.
void carry_attachments(Carrier& carrier);

}  // namespace variants
