// The one place that knows all features. A new feature is one more line here.
#include "mvx/cli/sessions.h"

#include "mvx/base/machine.h"
#include "mvx/failover/failover.h"
#include "mvx/join/join.h"
#include "mvx/manager/front.h"
#include "mvx/manager/notify_relay.h"
#include "mvx/overlay/own_files.h"
#include "mvx/recorder/flight_recorder.h"
#include "mvx/replay/replay.h"
#include "mvx/seeding/respawn.h"
#include "mvx/services/services.h"
#include "mvx/tools/tools.h"
#include "mvx/triage/triage.h"

namespace mvx {
namespace {

Divergences& add_common_features(Supervisor& supervisor) {
  add_executable_guards(supervisor);
  add_file_service(supervisor);
  add_own_files(supervisor);
  add_notices(supervisor);
  add_layouts(supervisor);
  add_refusals(supervisor);
  auto& divergences = supervisor.add<Divergences>();
  add_differences(supervisor, divergences);
  return divergences;
}

Ending supervise_run(const RunOptions& options) {
  // It is left open, so that the front sees mvx end only when it has.
  const int front = options.detach ? split_off_front() : -1;
  Supervisor supervisor(options);
  add_detaching(supervisor, front);
  add_notify_relay(supervisor, front);
  Divergences& divergences = add_common_features(supervisor);
  add_stall_checks(supervisor, divergences);
  add_spill_service(supervisor);
  add_injection(supervisor);
  auto& commands = supervisor.add<Commands>();
  add_main_process_watch(supervisor, commands);
  add_pace_watch(supervisor);
  auto& seeder = supervisor.add<Seeder>();
  add_respawn(supervisor, seeder);
  add_watch_log(supervisor);
  add_failover(supervisor, divergences, commands);
  supervisor.find_programs();
  auto& outputs = supervisor.add<Outputs>();
  add_flow_check(supervisor, divergences, outputs);
  add_plugins(supervisor);
  add_tracing(supervisor, outputs);
  recording::Recorder* recorder = recording::add_recorder(supervisor, outputs.recording());
  if (options.record_last != 0) {
    auto& flight =
        supervisor.add<recording::FlightRecorder>(*recorder, *outputs.recording(), seeder);
    divergences.cut_window = [&flight] { return flight.cut_window(); };
  }
  add_join(supervisor, commands, seeder, recorder);
  return supervisor.run();
}

Ending supervise_replay(RunOptions options, const triage::Extension& extend = {}) {
  if (!can_confine())
    throw Error("seccomp filters are not available, and a recording's code is not run without one");
  recording::Reader reader = recording::open_recording(options.replay);
  options.command = reader.prelude().arguments;

  Supervisor supervisor(options);
  Divergences& divergences = add_common_features(supervisor);
  add_replay(supervisor, divergences, std::move(reader));
  supervisor.find_programs();
  supervisor.add<Outputs>();
  if (extend) extend(supervisor, divergences);
  return supervisor.run();
}

// Such a run is short, so it needs nothing by which to be controlled or kept going.
void supervise_input(const RunOptions& options, const triage::Extension& extend) {
  if (!options.replay.empty()) {
    supervise_replay(options, extend);
    return;
  }
  Supervisor supervisor(options);
  Divergences& divergences = add_common_features(supervisor);
  add_stall_checks(supervisor, divergences);
  add_spill_service(supervisor);
  add_injection(supervisor);
  supervisor.find_programs();
  auto& outputs = supervisor.add<Outputs>();
  add_flow_check(supervisor, divergences, outputs);
  add_plugins(supervisor);
  recording::add_recorder(supervisor, outputs.recording());
  extend(supervisor, divergences);
  supervisor.run();
}

}  // namespace

int run_session(RunOptions parsed) {
  require_essentials();
  // A follower that may be promoted cannot be confined. A sanitizer build is there to meet attacks,
  // so it should be.
  if (!parsed.failover && has_sanitizer_build(parsed)) parsed.failover = false;
  // The supervisor has closed all its files by the time that a signal may end mvx.
  return pass_on(supervise_run(parsed));
}

int replay_session(RunOptions parsed) {
  require_essentials();
  return supervise_replay(std::move(parsed)).exit_status;
}

int triage_session(const triage::Options& options) {
  require_essentials();
  return triage::run_triage(options, supervise_input);
}

}  // namespace mvx
