// The features that answer what monitors ask in every run. Each function adds one to a run.
#pragma once

#include "mvx/supervisor/supervisor.h"

namespace mvx {

void add_file_service(Supervisor& supervisor);
void add_executable_guards(Supervisor& supervisor);
void add_notices(Supervisor& supervisor);
void add_layouts(Supervisor& supervisor);
void add_refusals(Supervisor& supervisor);
void add_spill_service(Supervisor& supervisor);

}  // namespace mvx
