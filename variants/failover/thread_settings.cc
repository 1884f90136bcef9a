#include "variants/failover/thread_settings.h"

#include <sys/prctl.h>

#include <optional>
#include <utility>

#include "variants/failover/pids.h"

namespace variants {
namespace {

using protocol::ThreadSettings;

void read_affinity(pid_t real_tid, ThreadSettings& settings) {
  settings.affinity = {};
  sys(SYS_sched_getaffinity, real_tid, sizeof settings.affinity, &settings.affinity);
}

}  // namespace

void save_thread_settings(const Replica& replica) {
  if (!the_variant.may_hand_over() || !replica.records()) return;
  ThreadSettings& settings = replica.ring_slot().settings;
  settings = {};
  read_affinity(0, settings);
  sys(SYS_prctl, PR_GET_PDEATHSIG, &settings.death_signal);
  settings.are_known = true;
}

void save_affinity(const Call& call) {
  if (!call.records()) return;
  const std::optional<std::uint32_t> slot = slot_of(call.integer(0));
  if (!slot || *slot == call.replica.slot()) return save_thread_settings(call.replica);
  ThreadSettings& settings = the_variant.arena().ring(*slot).settings;
  if (!std::exchange(settings.are_known, true)) settings.death_signal = 0;
  read_affinity(static_cast<pid_t>(call.real[0]), settings);
}

void give_up_thread_settings(const Replica& replica) {
  save_thread_settings(replica);
  // Another thread may have set it, through /proc.
  sys(SYS_prctl, PR_GET_NAME, replica.ring_slot().settings.name.data());
  sys(SYS_prctl, PR_SET_PDEATHSIG, 0);
  ThreadSettings of_mvx{};
  read_affinity(settings().coordinator, of_mvx);
  sys(SYS_sched_setaffinity, 0, sizeof of_mvx.affinity, &of_mvx.affinity);
}

void take_thread_settings(const Replica& replica) {
  ThreadSettings settings = replica.ring_slot().settings;
  if (!settings.are_known) return;
  sys(SYS_sched_setaffinity, 0, sizeof settings.affinity, &settings.affinity);
  sys(SYS_prctl, PR_SET_PDEATHSIG, settings.death_signal);
  settings.name.back() = '\0';
  // Another build names its own threads.
  if (settings.name[0] != '\0' && !replica.is_crossbuild() &&
      !the_variant.run().handover.after_crash)
    sys(SYS_prctl, PR_SET_NAME, settings.name.data());
}

}  // namespace variants
