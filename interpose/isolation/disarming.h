// Running code that holds the bytes of a key instruction (scanner.h), on purpose or by chance.
//
// The instruction in which they start is overwritten with HLT. When that faults, the monitor
// carries it out, or sends the thread to a copy that lacks those bytes. These need the lock unless
// the code is the guest's, and run in the real signal handler.
#pragma once

#include <ucontext.h>

#include "interpose/thread.h"

namespace interpose::guarded {

// Takes away the key instruction at `place`, or returns false. `rip` is that of an instruction.
bool disarm(Address place, Address rip);

enum class Outcome : std::uint8_t {
  kNotOurs,
  kDone,        // rip is past the instruction.
  kRedirected,  // It has yet to run.
};

// For a general protection fault.
Outcome run_disarmed(ucontext_t& context);
// For a store to code that is meant to be writable. Its page cannot be executable meanwhile, so an
// instruction in that page runs elsewhere.
Outcome run_store_to_code(ucontext_t& context, Address target);

// Where a thread at `rip` would be if nothing had been copied. It needs no lock.
Address original_of(Address rip);

}  // namespace interpose::guarded
