#include "variants/crossbuild/hooks.h"

#include <array>
#include <string_view>

#include "variants/crossbuild/call_rules.h"

namespace variants {

namespace {

// Whether the call looks at one of the kernel's settings, as malloc does. Another build may not, so
// the turn must not pass there, and such a call never blocks.
bool reads_setting(const Call& call) {
  if (!call.description.does(Action::kOpen, Action::kRead, Action::kClose)) return false;
  const Address path = call.description.does(Action::kOpen)
                           ? call.arguments[1]
                           : address_of(descriptor_at(call.replica, call.integer(0)).name.data());
  const OwnMemory own;
  const char second = load<std::array<char, 4>>(path).value_or(std::array<char, 4>{})[1];
  if (likely(second != 'p' && second != 's')) return false;
  const auto begins = [path](std::string_view prefix) {
    return path != 0 &&
           mvx_common_prefix(address_of(prefix.data()), path, prefix.size()) == std::ssize(prefix);
  };
  return begins("/proc/sys/") || begins("/sys/devices/system/");
}

}  // namespace

void CrossBuildHooks::on(stage::Event&, Replica& replica) {
  if (!replica.is_crossbuild() || !needs_turn_again(replica) || !is_in_domain()) return;
  Backlog& backlog = Backlog::of(replica);
  stop_running(replica);
  backlog.tidy();
  // The next frame comes after the ticket. A follower that has looked ahead has had that.
  if (backlog.end() == 0) next_frame(replica);
  start_running(replica);
}

void CrossBuildHooks::on(stage::Entered& at, Call& call) {
  mark_loading(call);
  at.is_done = call.replica.is_crossbuild();
  if (!at.is_done) {
    call.keeps_turn = reads_setting(call);
    return;
  }
  run_hooks(stage::Admitting{}, call);
  out_of_line<follow_other_build>(call);
}

// Another build may not make this call, and would run on past the place where the turn had changed.
void CrossBuildHooks::on(stage::OfferingTurn& at, Call& call) {
  constexpr std::uint32_t kEndlessRun = 4096;
  at.is_done = settings().has_other_builds && !call.entry().is_pseudo() &&
               turn_state(call.replica).calls_in_this_turn < kEndlessRun &&
               (call.keeps_turn || class_of(call) <= CallClass::kHint);
}

void CrossBuildHooks::on(stage::ProgramLoaded& at, Call& call) {
  set_dynamic_linker(at.dynamic_linker);
  // The rest of the record is about loading the leader's build.
  if (call.replica.is_crossbuild()) skip_to<frames::Signal, frames::End>(call.replica);
  Backlog::of(call.replica).phase = find_phase(protocol::CallMatch::kNoCall);
}

}  // namespace variants
