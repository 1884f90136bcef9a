// What each variant runs, from the command and the options for other builds, and why it may fail to
// start.
#pragma once

#include <string>
#include <vector>

#include "mvx/base/error.h"
#include "mvx/options/options.h"
#include "variants/protocol/messages.h"

namespace mvx {

struct Build {
  std::vector<std::string> command;
  std::vector<std::string> variables;  // NAME=VALUE, on top of mvx's own environment.
  std::string path{};                  // Of the program, if it is not to be looked for by its name.
  bool has_own_program = false;
  // These are real paths, and empty without their option.
  std::filesystem::path overlay{};
  std::filesystem::path replaced{};
  std::filesystem::path replacement{};
  // It stands in for `replaced` from the next execve on, with its variables and its arguments.
  bool is_at_exec = false;

  // Such as `--overlay /srv/new`, or else its variables and its program.
  std::string name() const;
};

// These throw if the option is malformed or names no file. The command lacks what is the leader's.
Build parse_build(const OtherBuild& option);
Build complete_build(Build build, const std::vector<std::string>& leaders);

// Whether one of the other builds is made with a sanitizer, or has a sanitizer's runtime preloaded.
bool has_sanitizer_build(const RunOptions& options);

bool is_built_with_sanitizer(const std::string& path);

// The window that variant `id` must have, if its build has a sanitizer that allows it no other.
std::optional<std::uint64_t> required_window(const Build& build, unsigned id);

// One for each variant, the copies first.
std::vector<Build> plan_builds(const RunOptions& options);

// The error that ends mvx, with the status that env would give.
Error cannot_run(std::string_view program, int error,
                 protocol::Notice notice = protocol::Notice::kNone);
// What a notice means, to follow the name of the program that it is about.
std::string_view explain(protocol::Notice notice);

// As execvp does. Throws if it is not there.
std::string find_program(const std::string& name);

}  // namespace mvx
