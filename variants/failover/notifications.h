// F_NOTIFY and mq_notify, which belong to the process that has asked for them. A successor asks
// again, unless a request that is good for one event has had it.
#pragma once

#include "variants/engine/call.h"

namespace variants {

// In all variants, after such a call has succeeded.
void note_notification(const Call& call);
// And when the program takes a signal.
void note_signal_taken(const Replica& replica, int signal);

// False if a signal has come for one of several such requests, and nobody can tell for which.
bool are_notifications_known(const Replica& replica);

// For the successor, once it has the descriptors, in kTransfer. And in kFinish, once it has the
// signals.
void inherit_notifications(const Replica& replica);
void restore_notifications(const Replica& replica);

void carry_notifications(Carrier& carrier);

}  // namespace variants
