// What this kernel and CPU offer.
#pragma once

namespace mvx {

// Throws if mvx cannot run here.
void require_essentials();

bool can_trap_cpuid();
bool can_confine();

// `mvx doctor`. Returns the exit status.
int run_doctor();

}  // namespace mvx
