// The leader's part in `mvx trace`. It notes each call with the memory that the table says it is
// about, and leaves all decoding to the coordinator.
#pragma once

#include "interpose/loader.h"
#include "variants/call.h"

namespace variants {

void trace_call(Call& call);
void trace_return(Call& call, long result);
void trace_counter(Replica& replica, protocol::Pseudo instruction, std::uint64_t counter);
void trace_signal(Replica& replica, const siginfo_t& info, bool is_fatal);

// At the start of a program: the return of its execve, and for the first one the call as well.
void trace_start(Replica& replica, const char* first_path, interpose::Strings arguments,
                 interpose::Strings environment);

}  // namespace variants
