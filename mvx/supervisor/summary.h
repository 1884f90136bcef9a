// The state of a run, as the summary file and `mvx status --json` give it.
#pragma once

#include "mvx/supervisor/supervisor.h"

namespace mvx {

std::string summarise(const Supervisor& supervisor);

}  // namespace mvx
