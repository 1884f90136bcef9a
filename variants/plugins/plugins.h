// Calling plugins. Only the leader does, so their effects happen once.
#pragma once

#include "interpose/loader.h"
#include "variants/call.h"
#include "variants/plugins/host.h"

namespace variants {

// At the start of a program, before it is loaded.
void start_plugins(Replica& replica, std::span<const Elf64_auxv_t> auxiliary);
// In the child of a fork.
void restart_plugins(Replica& replica);
// Before a thread ends, and before its whole process does or executes another program.
void end_plugins_of_thread(Replica& replica);
void finish_plugins(Replica& replica);

// Null unless this thread is to call plugins. Loads them if its variant has just come to lead.
const plugins::Entries* plugins_of(Replica& replica);

// May change `call.real`, or give the call an answer.
void plugins_before_call(Call& call);
// Once for each call. Returns the result for the program.
long plugins_after_call(Call& call, long result);
void plugins_on_counter(Replica& replica, std::uint32_t& low, std::uint32_t& high);

}  // namespace variants
