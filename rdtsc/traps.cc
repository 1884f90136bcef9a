#include "rdtsc/traps.h"

#include <asm/prctl.h>
#include <sys/prctl.h>

namespace rdtsc {
namespace {

constinit Traps possible_traps = 0;
constinit std::atomic<Traps> wanted = 0;

}  // namespace

void start_traps(Traps possible) {
  possible_traps = possible;
  set_trap(kCounterTrap, false);
}

void require_traps(Traps traps) {
  wanted |= traps;
  required_traps |= traps & possible_traps;
}

void allow_traps(Traps possible) {
  possible_traps |= possible;
  require_traps(wanted);
}

void trap_counter() {
  possible_traps |= kCounterTrap;
  require_traps(kCounterTrap);
}

[[gnu::noinline]] void set_trap(Traps trap, bool armed) {
  if ((trap & kCounterTrap) != 0)
    interpose::sys(SYS_prctl, PR_SET_TSC, armed ? PR_TSC_SIGSEGV : PR_TSC_ENABLE);
  if ((trap & kCpuidTrap) != 0) interpose::sys(SYS_arch_prctl, ARCH_SET_CPUID, armed ? 0 : 1);
}

}  // namespace rdtsc
