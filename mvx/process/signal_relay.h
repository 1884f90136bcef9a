// Signals sent to mvx are meant for the program.
#pragma once

#include <sys/signalfd.h>

#include <functional>

#include "mvx/base/descriptor.h"
#include "mvx/process/process_table.h"

namespace mvx {

// The kernel spares the first process of a pid namespace the signals that it does not handle. This
// lets them end mvx there as they do elsewhere, unless a SignalRelay takes them.
void obey_signals_as_init();

class SignalRelay {
 public:
  // Blocks signals for good, and makes mvx the parent of the program's orphans.
  SignalRelay();

  int descriptor() const { return signals_.get(); }

  // Forwards what has come to the leader's oldest process.
  void forward(const ProcessTable& processes, unsigned leader);

  // Reaps mvx's children, and gives `on_status` the pid and wait status of each. If the program
  // has obeyed a request to stop that mvx got too, mvx stops, so that a shell sees the job stop.
  void reap(const std::function<void(pid_t, int)>& on_status);

 private:
  Descriptor signals_;
  bool asked_to_stop_ = false;
};

}  // namespace mvx
