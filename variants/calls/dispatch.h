// Running an announced call in the way that the table says.
#pragma once

#include "variants/call.h"

namespace variants {

// Returns the result for the program.
long dispatch(Call& call);

}  // namespace variants
