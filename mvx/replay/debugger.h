// `mvx replay --gdb`: a follower stops at the chosen place, and mvx says how to attach to it.
#pragma once

#include "mvx/supervisor/supervisor.h"

namespace mvx {

// Parses the argument of --gdb. Throws if it is malformed.
protocol::Breakpoint parse_breakpoint(const std::string& text);

class Debugger : public Feature {
 public:
  explicit Debugger(Supervisor& supervisor);

  bool has_stopped(unsigned id) const { return stopped_.contains(id); }

 private:
  void on_pause(const Received& received);
  bool on_process_end(ProcessId process, std::optional<int> status) override;

  // As at the start. A copy still runs the recorded program once it follows another build.
  std::uint32_t other_builds_ = arena_.run().crossbuild_variants;
  std::set<unsigned> stopped_;
  std::vector<Descriptor> executables_;  // gdb opens these through mvx's entry in /proc.
};

}  // namespace mvx
