// Starting the first process of each variant.
#pragma once

#include <string>
#include <vector>

#include "mvx/builds.h"
#include "mvx/descriptor.h"
#include "mvx/error.h"
#include "mvx/inheritance.h"
#include "mvx/lifeline.h"
#include "mvx/shared_arena.h"
#include "variants/protocol/messages.h"

namespace mvx {

// Invalid if the machine's policy forbids one.
Descriptor make_executable_memfd();

// The error that ends mvx, with the status that env would give.
Error cannot_run(std::string_view program, int error,
                 protocol::Notice notice = protocol::Notice::kNone);
// What a notice means, to follow the name of the program that it is about.
std::string_view explain(protocol::Notice notice);

class Launcher {
 public:
  // Looks for the programs in PATH, and throws if one is not there. `channel` is the monitors' end.
  Launcher(const std::vector<Build>& builds, const Inheritance& inheritance,
           const SharedArena& arena, int channel);

  // Returns the new process. The lifeline is tied to the leader, or to a follower's whole group.
  pid_t launch(unsigned variant, const Lifeline& lifeline) const;

 private:
  struct Program {
    std::string path;
    std::vector<std::string> arguments;
    std::vector<std::string> environment;
  };

  Program prepare(const Build& build) const;

  std::vector<Program> programs_;
  const Inheritance& inheritance_;
  const SharedArena& arena_;
  int channel_;
  Descriptor image_;
};

}  // namespace mvx
