// A program's own seccomp filters and Landlock rules hold, as they do natively.
#include <sys/xattr.h>

#include <array>
#include <catch2/catch.hpp>
#include <csignal>
#include <filesystem>
#include <string>

#include "tests/harness/checks.h"
#include "tests/harness/files.h"
#include "tests/harness/promotion.h"
#include "tests/harness/recording.h"

namespace mvx::test {
namespace {

using Catch::Contains;

Words Filtered(const std::string& kind) { return {Program("filters_itself"), kind}; }

TEST_CASE("a seccomp filter has its native effect") {
  const std::string kind = GENERATE("errors", "trap", "kill-thread", "stacked", "threads", "exec",
                                    "strict-exit", "allow-list", "bad-filters", "arithmetic");
  CAPTURE(kind);
  CheckAgreesWithNative(Filtered(kind));
}

TEST_CASE("a seccomp filter kills as it does natively") {
  const auto [kind, signal] = GENERATE(table<std::string, int>({{"kill", SIGSYS},
                                                                {"blocked-trap", SIGSYS},
                                                                {"kill-for-own-call", SIGSYS},
                                                                {"strict", SIGKILL}}));
  CAPTURE(kind);
  CheckAgreesWithNative(Filtered(kind), {.status = 128 + signal});
}

TEST_CASE("a filter holds with no follower, with another build, and in a replay") {
  const std::string kind = GENERATE("errors", "trap", "exec", "allow-list");
  CAPTURE(kind);
  const Scratch scratch;
  const std::string native = scratch.Output(Filtered(kind));
  CHECK(RunUnderMvx(scratch, {"--variants", "1"}, Filtered(kind)).outcome.out == native);
  const RunResult recorded = Record(scratch, Filtered(kind));
  CHECK(recorded.outcome.out == native);
  CheckReplays(scratch, recorded);
  if (kind == "errors") return;  // Another build maps memory and sets handlers for itself.
  const RunResult mixed = RunUnderMvx(scratch, kNewBuild, Filtered(kind));
  CheckAllAgreed(mixed);
  CHECK(mixed.outcome.out == native);
}

TEST_CASE("the kernel enforces a filter on code that goes around the monitor") {
  const std::string kind =
      GENERATE("raw-socket", "raw-open", "raw-send", "raw-exec", "raw-code", "raw-protect");
  CAPTURE(kind);
  InEveryMode([&](const Scratch& scratch, Mode mode) {
    const RunResult result =
        RunUnderMvx(scratch, Options(mode, {"--variants", "1"}), Filtered(kind));
    CHECK(result.outcome.status == 0);
    CHECK(result.outcome.out == "Permission denied\n");
  });
}

TEST_CASE("a filter that mvx cannot keep is refused unless it is waived") {
  const auto [kind, waived] =
      GENERATE(table<std::string, std::string>({{"listener", "went on"},
                                                {"by-site", "socket: Permission denied"},
                                                {"exec-without-open", ""}}));
  CAPTURE(kind);
  InEveryMode([&, kind = kind, waived = waived](const Scratch& scratch, Mode mode) {
    std::filesystem::copy_file(Program("startup_static"), scratch.work() / "static");
    const Outcome refused = RunUnderMvx(scratch, Options(mode), Filtered(kind)).outcome;
    CheckRefusal(refused);
    CHECK_THAT(refused.err, Contains("--waive seccomp"));

    const RunResult result =
        RunUnderMvx(scratch, Options(mode, {"--waive", "seccomp"}), Filtered(kind));
    CHECK(result.summary.at("divergences") == 0);
    CHECK_THAT(result.outcome.err, !Contains("mvx:"));
    CHECK_THAT(result.outcome.out, Contains(waived));
  });
}

TEST_CASE("a new leader is under the program's filters") {
  for (const Mode mode : OneModePerUser()) {
    CAPTURE(mode);
    const Scratch scratch(mode.user);
    Process native = scratch.Start(Filtered("promoted"));
    native.Send("\n\n\n");
    const std::string expected = native.Wait().out;

    MvxRun run(scratch, kPromotableCopy, Filtered("promoted"));
    for (const size_t successor : {1, 0, 1}) {
      run.process().ReadUntil("ready\n");
      run.Promote(successor);
      run.process().Send("\n");
    }
    const RunResult result = run.Wait();
    CheckAllAgreed(result);
    CHECK(result.outcome.out == expected);
  }
}

TEST_CASE("a filter that forbids what a handover needs bars it by name") {
  const Scratch scratch;
  MvxRun run(scratch, kPromotableCopy, Filtered("unpromotable"));
  run.process().ReadUntil("ready\n");
  const Outcome refusal = scratch.Run({Mvx(), "promote", "1"});
  CheckRefusal(refusal);
  CHECK_THAT(refusal.err, Contains("seccomp filter forbids the kill"));
  run.process().Send("\n");
  CheckFollowersKeptUp(run.Wait());
}

TEST_CASE("Landlock holds, also for what may be executed") {
  CheckAgreesWithNative({Program("landlocks_itself")});
}

TEST_CASE("mvx says when file capabilities are not granted") {
  if (!AmRoot()) return Skip("only root can give a file capabilities");
  const Scratch scratch;
  const std::filesystem::path program = scratch.work() / "true";
  std::filesystem::copy_file("/bin/true", program);
  // Version 2 of the attribute, with CAP_NET_RAW permitted and effective.
  const std::array<uint32_t, 5> capabilities = {0x02000001, 1U << 13};
  if (setxattr(program.c_str(), "security.capability", &capabilities, sizeof capabilities, 0) != 0)
    return Skip("the file system has no capabilities");
  const RunResult result = RunUnderMvx(scratch, {}, {program});
  CHECK(result.outcome.status == 0);
  CheckOneMvxLine(result.outcome.err);
  CHECK_THAT(result.outcome.err, Contains("without its file capabilities"));
}

}  // namespace
}  // namespace mvx::test
