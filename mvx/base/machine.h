// What this kernel and CPU offer.
#pragma once

#include <string_view>
namespace mvx {

// Throws if mvx cannot run here.
void require_essentials();

bool can_trap_cpuid();
bool can_confine();
// Empty if a monitor can be isolated here.
std::string_view obstacle_to_isolation();

// `mvx doctor`. Returns the exit status.
int run_doctor();

}  // namespace mvx
