// Starting the first process of each variant.
#pragma once

#include <string>
#include <vector>

#include "mvx/descriptor.h"
#include "mvx/error.h"
#include "mvx/run/builds.h"
#include "mvx/run/inheritance.h"
#include "mvx/run/lifeline.h"
#include "mvx/run/shared_arena.h"
#include "variants/protocol/messages.h"

namespace mvx {

// Invalid if the machine's policy forbids one.
Descriptor make_executable_memfd(const char* name);

// A nameless file that can be executed, and that no holder can change.
Descriptor make_fixed_file(const char* name, std::string_view contents);

// What embed_file has put between two symbols.
inline std::string_view embedded(const char* start, const char* end) {
  return {start, reinterpret_cast<std::uintptr_t>(end) - reinterpret_cast<std::uintptr_t>(start)};
}

// The error that ends mvx, with the status that env would give.
Error cannot_run(std::string_view program, int error,
                 protocol::Notice notice = protocol::Notice::kNone);
// What a notice means, to follow the name of the program that it is about.
std::string_view explain(protocol::Notice notice);

// As execvp does. Throws if it is not there.
std::string find_program(const std::string& name);

// What the first process inherits: from mvx, or as a recording says.
struct Origin {
  static Origin of_mvx(const Inheritance& inheritance);

  std::uint64_t blocked_signals = 0;
  std::uint64_t ignored_signals = 0;
  std::uint64_t stack_limit = 0;
  std::vector<std::string> environment;
  std::string folder;  // Empty for mvx's own.
};

struct Program {
  std::string path;
  std::vector<std::string> arguments;
  std::vector<std::string> environment;
};

// A service manager names in LISTEN_PID the process that LISTEN_FDS is meant for. If that is mvx,
// this puts the leader's pid there. Launcher::launch does the same for the leader itself.
void readdress_sockets(std::vector<std::string>& environment, pid_t leader);

class Launcher {
 public:
  Launcher(const Inheritance& inheritance, const SharedArena& arena);

  // Throws if the program is not there.
  Program prepare(const Build& build, const Origin& origin) const;

  // Returns the new process. The lifeline is tied to the leader, or to a follower's whole group.
  // `channel` is the monitors' end.
  pid_t launch(unsigned variant, const Program& program, const Origin& origin,
               const Lifeline& lifeline, int channel) const;

 private:
  const Inheritance& inheritance_;
  const SharedArena& arena_;

  Descriptor image_;
};

}  // namespace mvx
