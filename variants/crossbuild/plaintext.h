// Comparing what a program sends over TLS, where it enters the library.
//
// A follower's library is always given the leader's plaintext. So cipher states stay equal, and the
// ciphertext is still compared, which shows what the library adds by itself. The follower's own
// plaintext is judged at the thread's next write, since only that tells which descriptor it is for.
// Under lockstep, that is before anything has been sent.
#pragma once

#include "variants/engine/stages.h"
#include "variants/quirks/detours.h"

namespace variants {

// Whether the thread's plaintext has differed from the leader's, and is yet to be judged.
bool has_plaintext_to_judge(const Replica& replica);

struct PlaintextHooks {
  static bool sees_every_call(const Replica& replica) { return has_plaintext_to_judge(replica); }

  static void on(stage::EnteringDetour& at, Replica& replica);
  static void on(stage::LeavingDetour& at, Replica& replica);
  static void on(stage::Entered&, Call& call);
  static void on(stage::Exited&, Replica& replica);
};

// Whether the builds have given the library more or less than each other, on any connection.
bool has_unmatched_plaintext();
void forget_plaintext();

}  // namespace variants
