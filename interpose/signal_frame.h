// Running the program's signal handlers, with the frames that the kernel would have built.
#pragma once

#include "interpose/thread.h"

namespace interpose {

// Makes `thread.registers` enter the program's handler for `info`. Returns false if the frame does
// not fit on the stack. Needs the lock.
bool enter_signal_handler(Thread& thread, const siginfo_t& info);

// rt_sigreturn. Returns 0, kNotStarted, or -EFAULT for a bad frame.
long return_from_signal_handler(Thread& thread);

// sigaltstack.
SignalStack get_signal_stack(const Thread& thread);
long set_signal_stack(Thread& thread, const SignalStack& stack);

}  // namespace interpose
