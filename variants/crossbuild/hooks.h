// What a run needs at each call if a follower of another build is there, or may join.
#pragma once

#include "variants/crossbuild/backlog.h"
#include "variants/crossbuild/following.h"
#include "variants/crossbuild/matching.h"
#include "variants/crossbuild/own_files.h"
#include "variants/crossbuild/sanitizer.h"
#include "variants/descriptors/table.h"
#include "variants/engine/hidden_descriptors.h"
#include "variants/engine/stages.h"
#include "variants/report/divergence.h"

namespace variants {

struct CrossBuildHooks {
  static bool sees_every_call(const Replica&) { return settings().has_other_builds; }

  static void on(stage::Event&, Replica& replica);
  // Such a follower deals with the whole call here.
  static void on(stage::Entered& at, Call& call);
  // The numbers that are reserved for private descriptors are not the program's.
  static void on(stage::Translating&, AnyCall auto& call) {
    call.for_each(call.row().descriptors, [&](int i) {
      if (is_reserved_number(call.replica, call.integer(i)) && !call.for_loader)
        call.real[i] = kClosedDescriptor;
    });
  }
  static void on(stage::Performing& at, AnyCall auto& call) {
    // The kernel would move data that no follower sees, so both builds are made to fall back.
    if (call.description.does(Action::kCopyRange)) at.answer(-call.description.fallback.value);
    if (call.description.paths.bits != 0 && unlikely((call.detail & protocol::kLoads) != 0) &&
        has_own_files()) {
      if (const std::optional<long> result = call_on_own_file(call)) at.answer(*result);
    }
    if (unlikely(call.description.does(Action::kListFolder)) && has_own_files()) {
      if (const std::optional<long> result = list_with_own_files(call)) at.answer(*result);
    }
  }
  static void on(stage::Performed& at, AnyCall auto& call) {
    if (unlikely(call.description.does(Action::kReadLink)))
      at.returned = hide_overlay_in_link(call, at.returned);
  }
  static void on(stage::OfferingTurn& at, Call& call);
  static void on(stage::ProgramLoaded& at, Call& call);

  static void on(stage::AnnouncingEvent& at, Call& call) {
    if (call.replica.is_crossbuild()) at = {.is_done = true, .has_record = match_event(call)};
  }
  static void on(stage::EndingWithoutRecord&, Call& call) { prepare_end(call, false); }

  static void on(stage::Diverged& at, const Call& call) { end_trial(call, at.mismatch); }
  static void on(stage::Describing& at, const Call& call) {
    if (call.follows()) describe_for_rules(call, at.divergence);
  }
  static void on(stage::Reporting& at, const Call& call) { put_off_report(call, at.message); }

  static void on(stage::OpeningProgram& at, Replica&) {
    if (has_own_files()) at.substitute = find_own_program;
  }
  static void on(stage::Forked&, Replica&) { forget_streams(); }
  static void on(stage::Exited&, Replica& replica) { Backlog::of(replica).free(); }
};

}  // namespace variants
