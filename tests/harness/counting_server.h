#pragma once

#include <catch2/catch.hpp>
#include <string>

#include "tests/harness/checks.h"
#include "tests/harness/files.h"
#include "tests/harness/mvx_run.h"

namespace mvx::test {

// A run of the program counting_server.
class CountingServer {
 public:
  explicit CountingServer(const Words& options = kNewBuild)
      : run(scratch, options, {Program("counting_server")}) {
    CheckAnswers();
  }

  void Send(const std::string& request) { run.process().Send(request + "\n"); }
  void CheckNextNumber() { REQUIRE(run.process().ReadLine() == std::to_string(++answers_)); }

  void CheckAnswers(const std::string& request = "count") {
    Send(request);
    CheckNextNumber();
  }

  pid_t AskPid() {
    Send("pid");
    const pid_t pid = std::stoi(run.process().ReadLine());
    CheckNextNumber();
    return pid;
  }

  Outcome Control(const Words& command) const { return scratch.Run(Concat({{Mvx()}, command})); }

  void CheckControl(const Words& command) const { scratch.Output(Concat({{Mvx()}, command})); }

  // With and without --check. The leader must carry on.
  void CheckPromotionRefused(const std::string& variant) {
    const Outcome verdict = Control({"promote", "--check", variant});
    INFO(verdict);
    CHECK(verdict.status == kFailureStatus);
    CheckRefusal(Control({"promote", variant}));
    CHECK(run.Leader().at("id") == 0);
    CheckAnswers();
  }

  RunResult End() {
    run.process().CloseInput();
    return run.Wait();
  }

  const Scratch scratch;
  MvxRun run;

 private:
  int answers_ = 0;
};

}  // namespace mvx::test
