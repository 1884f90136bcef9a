// mvx behind another command, such as one that sets limits or makes namespaces.
#pragma once

#include <filesystem>

#include "tests/harness/files.h"
#include "tests/harness/mvx_run.h"

namespace mvx::test {

class WrappedRun {
 public:
  // `command` is `run` or `trace`, and its options.
  WrappedRun(const Scratch& scratch, const Words& wrapper, const Words& command,
             const Words& program)
      : scratch_(scratch),
        process_(scratch.Start(
            Concat({wrapper, {Mvx()}, command, {"--summary", summary(), "--"}, program}))) {}

  Process& process() { return process_; }

  // Ends the input first.
  RunResult Finish() {
    process_.CloseInput();
    RunResult result{process_.Wait(), {}, ReadReports(scratch_.state() / "mvx")};
    if (std::filesystem::exists(summary()) && !std::filesystem::is_empty(summary()))
      result.summary = Json::parse(ReadFile(summary()));
    std::filesystem::remove(summary());
    return result;
  }

 private:
  std::filesystem::path summary() const { return scratch_.state() / "wrapped-summary"; }

  const Scratch& scratch_;
  Process process_;
};

// A wrapper that runs `script` in a shell, where "$@" is the wrapped command.
inline Words InShell(const std::string& script) { return {"sh", "-c", script, "sh"}; }

// A wrapper that makes these namespaces, inside a user namespace in which the user is root.
inline Words InNamespaces(const Words& options) {
  return Concat({{"unshare", "--map-root-user"}, options});
}

}  // namespace mvx::test
