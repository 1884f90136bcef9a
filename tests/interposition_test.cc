// Every call is caught, from any kind of code, and catching it changes nothing else.
#include <sys/stat.h>
#include <unistd.h>

#include <catch2/catch.hpp>
#include <filesystem>
#include <string>

#include "tests/harness/checks.h"
#include "tests/harness/files.h"

namespace mvx::test {
namespace {

// For programs whose right behaviour under mvx is not their native one.
void CheckPrints(const Words& program, const std::string& expected) {
  InEveryModeWithFailover([&](const Scratch& scratch, Mode mode) {
    const RunResult result = RunUnderMvx(scratch, Options(mode), program);
    INFO(result);
    REQUIRE(result.outcome.status == 0);
    CHECK(result.outcome.out == expected);
    CheckFollowersKeptUp(result);
  });
}

void CheckRefusesToExecute(const std::string& path, const std::string& error) {
  InEveryModeWithFailover([&](const Scratch& scratch, Mode mode) {
    const RunResult later = RunUnderMvx(scratch, Options(mode), {Program("try_exec"), path});
    INFO(later);
    REQUIRE(later.outcome.status == 0);
    CHECK(later.outcome.out == error + "\n");
    CheckOneMvxLine(later.outcome.err);
    CheckFollowersKeptUp(later);

    const Outcome first = RunUnderMvx(scratch, Options(mode), {path}).outcome;
    INFO(first);
    CHECK(first.status == 126);
    CHECK(first.out.empty());
    CheckOneMvxLine(first.err);
  });
}

TEST_CASE("registers and the red zone survive") {
  CheckAgreesWithNative({Program("registers_survive")});
}

TEST_CASE("invalid call numbers give ENOSYS") {
  CheckAgreesWithNative({Program("invalid_call_numbers")});
}

TEST_CASE("NULL faults") { CheckAgreesWithNative({Program("null_faults")}); }

TEST_CASE("awkward sites keep their meaning") { CheckAgreesWithNative({Program("awkward_sites")}); }

TEST_CASE("generated code can change and move") {
  CheckAgreesWithNative({Program("generated_code")});
}

TEST_CASE("shared code runs unchanged") {
  CheckAgreesWithNative({Program("generated_code"), "shared"}, {.options = {"--isolate=off"}});
}

TEST_CASE("MAP_FIXED may land on a stub") { CheckAgreesWithNative({Program("mapping_over_stub")}); }

TEST_CASE("tcc runs what it compiles") {
  CheckAgreesWithNative({"tcc", "-run", Program("interposition/compiled_by_tcc.c")});
}

TEST_CASE("every way of linking starts") {
  const std::string name = GENERATE("startup", "startup_fixed", "startup_static",
                                    "startup_static_pie", "startup_musl", "startup_musl_static");
  CheckAgreesWithNative({Program(name), "one", "", "two words"});
  CheckAgreesWithNative({"env", Program(name), "after exec"}, {.options = {"--layout", "same"}});
}

TEST_CASE("the dynamic loader can be the program") {
  CheckAgreesWithNative({"/lib64/ld-linux-x86-64.so.2", "/bin/echo", "loaded"});
}

TEST_CASE("scripts run through their interpreters") {
  const auto write_scripts = [](const Scratch& scratch) {
    scratch.Write("shell", "#!/bin/sh\necho \"$0\" \"$@\"; cat /proc/$$/comm\n", 0755);
    scratch.Write("spaced", "#! /usr/bin/printf  [%s] one argument \t\n", 0755);
    scratch.Write("unterminated", "#!/bin/echo", 0755);
    scratch.Write("by-env", "#!/usr/bin/env bash\necho \"$0\" $#\n", 0755);
    scratch.Write("middle", "#!./shell from-middle\n", 0755);
    scratch.Write("nested", "#!./middle from-nested\n", 0755);
  };
  const std::string script =
      GENERATE("./shell", "./spaced", "./unterminated", "./by-env", "./nested");
  CheckAgreesWithNative({script, "a", "b c"}, {.prepare = write_scripts});
  CheckAgreesWithNative({"env", script, "a", "b c"}, {.prepare = write_scripts});
}

TEST_CASE("$ORIGIN is the program's folder") {
  Program("liborigin.so");
  const auto link = [](const Scratch& scratch) {
    std::filesystem::create_symlink(Program("origin"), scratch.work() / "link");
  };
  CheckAgreesWithNative({Program("origin")});
  CheckAgreesWithNative({"env", "./link"}, {.prepare = link});
}

TEST_CASE("all descriptors can be closed or overwritten") {
  CheckAgreesWithNative({Program("close_all_descriptors")});
}

TEST_CASE("only the program's descriptors are visible") {
  CheckAgreesWithNative({Program("visible_descriptors")});
}

TEST_CASE("/proc names the program") {
  CheckAgreesWithNative({Program("process_names"), "one", "", "two words"});
  CheckAgreesWithNative({"env", Program("process_names")});
}

TEST_CASE("a program can set its title") { CheckAgreesWithNative({Program("process_title")}); }

TEST_CASE("fork and rewriting work after setuid") {
  CheckAgreesWithNative({Program("confined"), "user"});
}

TEST_CASE("fork and rewriting work after chroot") {
  CheckAgreesWithNative({Program("confined"), "root"});
}

TEST_CASE("fork and rewriting work with no descriptor to spare") {
  CheckAgreesWithNative({Program("confined"), "descriptors"});
}

TEST_CASE("fork and rewriting work with no file size allowed") {
  CheckAgreesWithNative({Program("confined"), "file-size"});
}

TEST_CASE("fork and rewriting work after PR_SET_MDWE") {
  CheckAgreesWithNative({Program("confined"), "writable-code"});
}

TEST_CASE("fork and rewriting work after giving up all at once") {
  CheckAgreesWithNative({Program("confined"), "root", "user", "descriptors"});
}

TEST_CASE("the TSC trap cannot be turned off") {
  CheckAgreesWithNative({Program("counter_trap_off")});
}

TEST_CASE("calls that would get around mvx are refused") {
  CheckPrints({Program("refused_calls")}, "refused, and still intercepted\n");
}

TEST_CASE("int 0x80 is refused") {
  if (Scratch().Run({Program("legacy_call")}).killed_by_signal) {
    return Skip("the kernel has no 32-bit calls");
  }
  CheckPrints({Program("legacy_call")},
              "ENOSYS, still open\nENOSYS, still open\nENOSYS, still open\n");
}

TEST_CASE("CPUID hides what cannot be replicated") {
  if (!CanTrapCpuid()) return Skip("the processor cannot trap CPUID");
  CheckPrints({Program("hidden_features")}, "hidden\n");
}

TEST_CASE("a 32-bit binary is refused") {
  CheckRefusesToExecute(Program("exit_32_bit"), "ENOEXEC");
}

TEST_CASE("another user's setuid binary is refused") {
  if (!AmRoot()) return Skip("only root can make a file for another user");
  // An id that has no account, and a program that does nothing with it.
  constexpr uid_t kStranger = kNobody - 1;
  const TempDir folder;
  const std::string path = folder.path() / "true";
  std::filesystem::copy_file("/bin/true", path);
  REQUIRE(chown(path.c_str(), kStranger, kStranger) == 0);
  REQUIRE(chmod(path.c_str(), S_ISUID | 0755) == 0);
  CheckRefusesToExecute(path, "EPERM");
}

}  // namespace
}  // namespace mvx::test
