// Starting the first process of each variant.
#pragma once

#include <string>
#include <vector>

#include "mvx/arena/shared_arena.h"
#include "mvx/base/descriptor.h"
#include "mvx/options/builds.h"
#include "mvx/process/kill_switch.h"
#include "mvx/process/startup_state.h"
#include "mvx/quirks/quirk.h"
#include "variants/protocol/messages.h"

namespace mvx {

struct Program {
  std::string path;
  std::vector<std::string> arguments;
  std::vector<std::string> environment;
};

// The file that each variant executes. It is made at the first call.
const Descriptor& monitor_image();

class Launcher {
 public:
  Launcher(const StartupState& startup, const SharedArena& arena, const Quirks& quirks);

  // Throws if the program is not there.
  Program prepare(const Build& build, const Origin& origin) const;

  // Returns the new process. The kill switch is tied to the leader, or to a follower's whole group.
  // `channel` is the monitors' end.
  pid_t launch(unsigned variant, std::uint32_t slot, const Program& program, const Origin& origin,
               const KillSwitch& kill_switch, int channel) const;

 private:
  const StartupState& startup_;
  const SharedArena& arena_;
  const Quirks& quirks_;

  const Descriptor& image_ = monitor_image();
};

}  // namespace mvx
