// The general mechanisms by which variants agree although a program depends on its addresses. Which
// program needs which is in the coordinator's table of quirks.
#pragma once

#include <fcntl.h>
#include <sched.h>

#include "variants/engine/stages.h"
#include "variants/memory/stages.h"
#include "variants/quirks/common_addresses.h"
#include "variants/quirks/detours.h"
#include "variants/quirks/layout.h"
#include "variants/quirks/stale_pointers.h"
#include "variants/quirks/temporary_names.h"

namespace variants {

struct QuirkHooks {
  static void on(stage::Entered& at, AnyCall auto& call) {
    if (!call.alone()) at.is_done = follow_name_search(call);
  }

  static void on(stage::Completed& at, AnyCall auto& call) {
    if (call.description.does(Action::kOpen) && !call.alone() && at.returned >= 0 &&
        unlikely((call.value_of(Meaning::kOpenFlags) & O_CREAT) != 0))
      out_of_line<note_created_file>(call, static_cast<int>(at.returned));
  }

  static void on(stage::BytesDiffer& at, Call& call) {
    at.is_done = at.what.outgoing
                     ? has_stale_pointers_only(call, at)
                     : adopt_temporary_name(call, at.what.argument, at.leaders, at.own);
  }

  static void on(stage::PlacingMemory& at, Call& call) {
    using enum interpose::Use;
    if (at.use == kData && needs_common_address(call)) at.use = kCommon;
    if (at.use == kCode && needs_common_image(call, at.known_file)) at.use = kCommonCode;
  }

  static void on(stage::ProgramStarting& at, Call& call) {
    if (call.records()) note_executable(call.replica, at.target.executable);
  }

  static void on(stage::PatchingCode& at, Replica& replica) {
    install_detours(at);
    note_allocator(replica, at.file);
    note_runtime(replica, at.file);
  }

  static void on(stage::ProgramLoaded&, Call& call) { announce_layout(call.replica); }

  static void on(stage::Inheriting& at, Replica& parent) {
    if ((at.request.flags & CLONE_VM) == 0) inherit_detour(parent, at.child);
  }
};

}  // namespace variants
