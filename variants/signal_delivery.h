// Signals reach the program at the end of a record, which is the same point in every variant.
//
// A signal that comes while the program runs is held until its next call, and is delivered before
// that call starts. That is later than the kernel would have done it, and it could be too late: in
// `if (!flag) pause();` the program has looked at the flag by then. So the call owes an
// interruption. If it blocks after the handler has returned, it fails with EINTR, as it would if
// the signal had come a moment later still.
#pragma once

#include <optional>

#include "variants/call.h"

namespace variants {

// Puts a call's result in the registers, delivers the signals that are due, and ends the record.
// With kNotStarted or kRestart the thread may be set to make the call again.
void end_call(Call& call, long result);

// The same for an event that has no result, and for a record that has not even an entry.
void end_event(Call& call);
void end_record(Replica& replica);
// Ends the record without signals.
void close_record(Call& call);

bool has_handler_for_fault(const Thread& thread, int signal);
// Enters the program's handler for a fault. Returns false if the fault is fatal.
bool deliver_fault(Replica& replica, const siginfo_t& info);

// After rt_sigreturn.
void note_return_from_handler(Replica& replica);

inline constexpr syscalls::Description kPseudoCall{
    syscalls::Where::kSpecial,
    syscalls::kQuick,
    syscalls::Reason::kNone,
    0,
    {{{syscalls::Kind::kLong}, {syscalls::Kind::kAddress}}}};

// For when there is no call to name in a report.
Call make_pseudo_call(Replica& replica, protocol::Pseudo what,
                      const syscalls::Arguments& arguments = {});

}  // namespace variants
