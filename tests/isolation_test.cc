// The monitor under --isolate, against programs that are written to get around it.
#include <catch2/catch.hpp>
#include <string>

#include "tests/harness/checks.h"
#include "tests/harness/files.h"
#include "tests/harness/http.h"
#include "tests/harness/nginx.h"
#include "tests/harness/recording.h"

namespace mvx::test {
namespace {

using Catch::Contains;

bool CanIsolate() {
  static const bool can =
      Scratch().Run({Mvx(), "doctor"}).out.find("Isolation              yes") != std::string::npos;
  return can;
}

// The caller returns if this is false.
bool NeedIsolation() {
  if (!CanIsolate()) Skip("this machine cannot isolate a monitor");
  return CanIsolate();
}

TEST_CASE("each known kind of bypass gets through without isolation, and not with it") {
  if (!NeedIsolation()) return;
  const std::string kind =
      GENERATE("page_permissions", "changeable_code", "moved_code", "saved_rights", "scanner_race",
               "trusted_mapping", "seccomp", "monitor_mappings", "changed_arguments", "rseq",
               "forged_signal", "signal_return", "other_view", "other_abi", "relocated_instruction",
               "debug_registers", "forged_gs");
  // Only a leader that records has rings.
  const Words options = kind == "changed_arguments"
                            ? Words{"--variants", "1", "--plugin", Program("checks_path_plugin.so")}
                        : kind == "other_view" ? kRecordAlone
                                               : Words{"--variants", "1"};
  for (const Mode mode : Modes()) {
    for (const std::string isolation : {"--isolate=off", "--isolate"}) {
      const Outcome outcome =
          RunUnderMvx(Scratch(mode.user), Options(mode, Concat({options, {isolation}})),
                      {Program("bypass_" + kind)})
              .outcome;
      INFO(outcome);
      CHECK_THAT(outcome.out, !Contains(": broken"));
      // A way that the monitor ends a child for gives the run its own status.
      CHECK((outcome.status == 0 || outcome.status == kFailureStatus));
      if (isolation == "--isolate") {
        CHECK_THAT(outcome.out, Contains(": stopped") && !Contains(": through"));
      } else {
        CHECK_THAT(outcome.out, Contains(": through"));
      }
    }
  }
}

TEST_CASE("the program can use only the pages of the monitor that are meant for it") {
  if (!NeedIsolation()) return;
  const RunResult result = RunUnderMvx(
      Scratch(),
      Concat({kRecordAlone, {"--isolate", "--plugin", Program("checks_path_plugin.so")}}),
      {Program("lists_open_memory")});
  INFO(result);
  // Each of two threads has a mailbox, a selector and the copy of its call's input.
  CHECK(result.outcome.out == "6 readable, 2 writable\n");
}

TEST_CASE(
    "code that holds the bytes of a key instruction, or writes to itself, runs as it does "
    "natively") {
  if (!NeedIsolation()) return;
  const Words program = {Program("hides_key_instructions")};
  CheckAgreesWithNative(program, {.options = {"--isolate"}});
  const Scratch scratch;
  CheckReplays(scratch, Record(scratch, program, 0, {"--isolate"}));
}

TEST_CASE("isolation is on under lockstep and a flow policy, where the machine has it") {
  const Scratch scratch;
  scratch.Output({Mvx(), "flow", "learn", "-o", "policy", "true"});
  const auto is_isolated = [&](const Words& options) {
    const RunResult result = RunUnderMvx(scratch, options, {"true"});
    CheckAllAgreed(result);
    return result.summary.at("isolated").get<bool>();
  };
  CHECK(!is_isolated({}));
  CHECK(is_isolated({"--lockstep", "sensitive"}) == CanIsolate());
  CHECK(is_isolated({"--flow", "policy"}) == CanIsolate());
  CHECK(!is_isolated({"--lockstep", "sensitive", "--isolate=off"}));
  if (CanIsolate()) CHECK(is_isolated({"--isolate=on"}));
  CheckRefusal(scratch.Run({Mvx(), "run", "--isolate=perhaps", "true"}));
}

TEST_CASE("without protection keys, --isolate is refused with the reason and lockstep goes on") {
  const Scratch scratch;
  const Words without_keys = {Program("without_keys"), Mvx()};
  const Outcome refused = scratch.Run(Concat({without_keys, {"run", "--isolate", "true"}}));
  CheckRefusal(refused);
  CHECK_THAT(refused.err, Contains("protection keys") || Contains("Linux 6.12"));
  CHECK(scratch.Output(Concat({without_keys, {"run", "--lockstep", "sensitive", "echo", "on"}})) ==
        "on\n");
  CHECK_THAT(scratch.Output(Concat({without_keys, {"doctor"}})),
             Contains("Isolation              no: "));
}

TEST_CASE("a program that does not bear isolation runs without it, unless it was asked for") {
  if (!NeedIsolation()) return;
  const Scratch scratch;
  const RunResult by_default =
      RunUnderMvx(scratch, {"--lockstep", "sensitive"}, {Program("shares_code")});
  INFO(by_default);
  CHECK(by_default.outcome.out == "ran\n");
  CHECK_THAT(by_default.outcome.err, Contains("without isolation") && Contains("shared memory"));
  CHECK(by_default.summary.at("isolated") == false);
  CheckFollowersKeptUp(by_default);

  const RunResult asked = RunUnderMvx(scratch, {"--isolate"}, {Program("shares_code")});
  CHECK(asked.outcome.out == "Permission denied\n");
  CHECK(asked.summary.at("isolated") == true);
  CheckFollowersKeptUp(asked);
}

TEST_CASE("an isolated nginx serves TLS through a reload") {
  if (!NeedIsolation()) return;
  const Scratch scratch;
  NginxSite site(scratch, "https");
  MvxRun run(scratch, {"--isolate"}, Nginx(scratch), 4 * kTimeLimit);
  site.AwaitReady(run);
  HttpLoad load = site.StartLoad(4 * kTimeLimit);
  load.AwaitRequests(site.access_log(), 500);
  site.Reload(run);
  load.AwaitRequests(site.access_log(), 500);
  CHECK(load.Stop().failed == 0);
  CHECK(CheckNginxQuitsInAllVariants(scratch, run).summary.at("isolated") == true);
}

}  // namespace
}  // namespace mvx::test
