// Keeping mirrors in step with their files, and comparing the stores to them.
#pragma once

#include "interpose/memory_locks.h"
#include "variants/engine/stages.h"
#include "variants/memory/mapped_stores.h"
#include "variants/memory/mirrors.h"
#include "variants/memory/outside_stores.h"
#include "variants/memory/write_watch.h"

namespace variants {

struct MemoryHooks {
  static void on(stage::Entered&, AnyCall auto& call) {
    if (unlikely(has_mirrors())) begin_checkpoint(call);
  }

  static void on(stage::Announced&, AnyCall auto& call) {
    if (call.follows() && unlikely(has_stores_to_compare()) && !call.replica.is_crossbuild())
      compare_stores(call);
  }

  static void on(stage::Performing& at, AnyCall auto& call) {
    if (!call.records()) return;
    if (call.description.has(syscalls::kWritesFile)) {
      if (const long error = prepare_mirror_change(call); unlikely(failed(error))) at.answer(error);
    }
    // A follower never sees data that the kernel moves from file to file, so it could not put that
    // into a mirror.
    if (call.description.fallback.value != 0 &&
        unlikely(is_mirrored(call.replica, call.value_of(syscalls::Purpose::kTarget))))
      at.answer(-call.description.fallback.value);
  }

  static void on(stage::Concluded& at, AnyCall auto& call) {
    if (call.description.has(syscalls::kWritesFile) && !failed(at.returned))
      change_mirror(call, call.integer(0), at.returned);
  }

  static void on(stage::Completed&, AnyCall auto& call) {
    if (call.description.does(Action::kUnlockMemory) && call.description.used.bits == 0)
      interpose::stop_locking_new_memory();
  }

  static void on(stage::RecordEnding&, AnyCall auto& call) {
    if (!call.records() || likely(!has_mirrors())) return;
    send_deferred_pages(call.replica);
    out_of_line<look_for_outside_stores>(call);
  }
  static void on(stage::Left&, AnyCall auto& call) {
    if (unlikely(is_in_checkpoint(call.replica))) end_checkpoint(call.replica);
  }

  static void on(stage::Passing& at, Replica& replica) { note_leaders_frame(replica, at.frame); }
  static void on(stage::GoingAlone&, Replica&) { stop_watching_mappings(); }
};

}  // namespace variants
