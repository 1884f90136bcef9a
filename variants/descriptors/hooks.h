// Keeping track of the program's descriptors as its calls change them.
#pragma once

#include "variants/descriptors/kinds.h"
#include "variants/descriptors/own_pipes.h"
#include "variants/descriptors/table.h"
#include "variants/engine/stages.h"

namespace variants {

struct DescriptorHooks {
  static void on(stage::ProgramStarting& at, Call& call) {
    if (settings().tracks_descriptors()) note_inherited_descriptors(call, at.target);
  }

  static void on(stage::Announced&, AnyCall auto& call) {
    if (call.follows() && concerns_pipes(call.description)) out_of_line<prepare_pipes>(call);
  }

  static void on(stage::BytesDiffer& at, Call& call) {
    at.is_done = at.what.outgoing && sends_pointers_inside(call, at.leaders, at.own);
  }

  static void on(stage::Completed& at, AnyCall auto& call) {
    const Description& row = call.description;
    if (call.follows() && row.does(Action::kRead) && at.returned > 0)
      out_of_line<receive_own_pointers>(call, at.returned);
    if (call.follows() && row.does(Action::kWrite))
      out_of_line<note_piped_output>(call, at.returned);
    if (row.leaves != syscalls::Leaves::kDescriptors && !row.does(Action::kConnect)) return;
    // For reports, a follower needs the name of each peer, which only the leader can ask for.
    if (settings().tracks_descriptors() ||
        (call.follows() ? !row.does(Action::kWatch) : call.records() && row.does(Action::kAccept)))
      out_of_line<note_descriptors>(call, at.returned);
  }

  static void on(stage::CrossingExec& at, Replica& replica) { carry_pipes(replica, at.state); }
};

}  // namespace variants
