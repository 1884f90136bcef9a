// `--respawn`: replaces the copies that a run loses, and its last possible successor.
#pragma once

#include "mvx/seeding/seeder.h"

namespace mvx {

void add_respawn(Supervisor& supervisor, Seeder& seeder);

// Adds the feature that says when no follower has been watching.
void add_watch_log(Supervisor& supervisor);

}  // namespace mvx
