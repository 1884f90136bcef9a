// The files that a process has mapped as code, for backtraces and flow policies.
#pragma once

#include <array>
#include <span>

#include "variants/engine/call.h"
#include "variants/protocol/evidence.h"

namespace variants {

namespace stage {
// The subject of these is the Replica.

// A file is about to be mapped as code, by a thread that has it open and does not hold the lock.
struct IdentifyingModule {
  protocol::Module& module;
  const int descriptor;
  const bool is_executable;
};
// Code has been unmapped.
struct ModuleGone {};
}  // namespace stage

// For a file that is about to be mapped as code. The rest of the Module is for note_module().
// Not with the lock held.
protocol::Module identify_module(const Call& call, int descriptor);
void note_module(Replica& replica, protocol::Module module, Address address, Range part);

// These need the lock. The first module is the program's executable.
void forget_modules(Replica& replica, Range range);
std::span<const protocol::Module> all_modules();
const protocol::Module* module_at(Address address);

template <std::size_t kSize>
void read_link(int descriptor, std::array<char, kSize>& to) {
  Text<32> link;
  sys(SYS_readlink, (link << "/proc/self/fd/" << descriptor).c_str(), to.data(), to.size() - 1);
}

void carry_modules(Carrier& carrier);

}  // namespace variants
