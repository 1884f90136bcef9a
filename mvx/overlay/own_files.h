// Gives each variant the files of its --overlay or --replace, and keeps the list of those that it
// has used. A build that has used none is the old one, so its trial has shown nothing.
#pragma once

#include "mvx/supervisor/supervisor.h"

namespace mvx {

void add_own_files(Supervisor& supervisor);

}  // namespace mvx
