// The coordinator's part in making sure that a start which fails changes no file.
#include <unistd.h>

#include "mvx/run/coordinator.h"

namespace mvx {

void Coordinator::open_outputs(const std::vector<Program>& programs) {
  std::vector<std::string> paths;
  for (std::size_t id = 0; id < programs.size(); ++id) {
    // A copy in a replay comes from the recording.
    const bool is_on_disk = !recording_ || builds_[id].files.has_own_program;
    // A script without a `#!` line is started through the shell, and is a program all the same.
    paths.push_back(is_on_disk ? find_program(builds_[id].command.front()) : programs[id].path);
    // A follower's monitor would find this too, but the leader would be running by then.
    if (is_on_disk && eaccess(paths.back().c_str(), X_OK) != 0)
      throw cannot_run(builds_[id].command.front(), errno);
  }
  outputs_.emplace(options_, files::list_inputs(options_, builds_, paths));
}

// A monitor says that it cannot load the program, a plugin or a policy before the first call.
void Coordinator::keep_outputs_if_started() {
  if (outputs_->are_kept()) return;
  for (unsigned id = playback_ ? 1 : 0; id < variants_.size(); ++id) {
    const bool is_loading = !processes_.pids(id).empty() && !variants_[id].fate;
    if (arena_.totals(id).calls == 0 && (is_loading || failure_)) return;
  }
  outputs_->keep();
}

}  // namespace mvx
