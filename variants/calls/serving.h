// What tells a server that ends from a daemon's parent. See mvx/control/main_process.cc.
#pragma once

#include <sys/stat.h>

#include <csignal>

#include "variants/engine/stages.h"

namespace variants {

struct ServingHooks {
  static void on(stage::Completed& at, AnyCall auto& call) {
    if (!call.leads() || failed(at.returned)) return;
    if (call.description.does(Action::kAccept)) call.replica.process_slot().has_served = true;
    if (struct stat socket{}; unlikely(call.description.does(Action::kBind)) &&
                              !failed(sys(SYS_fstat, call.real[0], &socket)))
      call.replica.process_slot().listener = socket.st_ino;
  }

  // A server that executes itself anew may go on to become a daemon again.
  static void on(stage::ProgramLoaded&, Call& call) {
    if (call.leads()) call.replica.process_slot().has_served = false;
  }

  static void on(stage::TakingSignal& at, Replica& replica) {
    // Some daemons tell their parent that they are ready with such a signal.
    const protocol::Arena& arena = the_variant.arena();
    bool is_from_run = false;
    for (std::uint32_t slot = 0; asks_to_end(at.info.si_signo) && slot < arena.slots_used(); ++slot)
      is_from_run |= arena.ring(slot).tid == at.info.si_pid &&
                     arena.ring(slot).state == protocol::SlotState::kInUse;
    if (!is_from_run) note_signal(replica, at.info.si_signo);
  }
  static void on(stage::SignalAccepted& at, Replica& replica) { note_signal(replica, at.signal); }

 private:
  static bool asks_to_end(int signal) {
    return signal == SIGTERM || signal == SIGINT || signal == SIGQUIT;
  }

  static void note_signal(const Replica& replica, int signal) {
    if (replica.leads() && asks_to_end(signal)) replica.process_slot().has_served = true;
  }
};

}  // namespace variants
