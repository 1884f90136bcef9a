// Corners of the kernel's behaviour that real programs rely on.
#include <fcntl.h>
#include <unistd.h>

#include <catch2/catch.hpp>
#include <cerrno>
#include <csignal>
#include <filesystem>
#include <string>

#include "tests/harness/checks.h"
#include "tests/harness/descendants.h"
#include "tests/harness/files.h"
#include "tests/harness/promotion.h"

namespace mvx::test {
namespace {

using Catch::Contains;

Words Corner(const std::string& kind) { return {Program("kernel_corners"), kind}; }

TEST_CASE("followers get exactly what the kernel has stored") {
  const std::string kind = GENERATE("guard", "partial-success", "untouched", "high-descriptors");
  CAPTURE(kind);
  CheckAgreesWithNative(Corner(kind));
}

TEST_CASE("a copy of the program's text can take its place") {
  const std::string kind = GENERATE("moved", "moved-when-busy", "copied");
  CAPTURE(kind);
  CheckAgreesWithNative(Corner(kind));
}

TEST_CASE("RDTSC faults once the program has asked for that") {
  CheckAgreesWithNative(Corner("counter-faults"));
  const Scratch scratch;
  CHECK(RunUnderMvx(scratch, {"--variants", "1"}, Corner("counter-faults")).outcome.out ==
        scratch.Output(Corner("counter-faults")));
}

TEST_CASE("a running executable cannot be written") {
  const auto copy_cat = [](const Scratch& scratch) {
    scratch.Write("cat", ReadFile("/bin/cat"), 0755);
  };
  CheckAgreesWithNative(Corner("busy"), {.prepare = copy_cat});
}

TEST_CASE("mapping a sparse file leaves its position alone") {
  CheckAgreesWithNative(Corner("shared-position"));
}

TEST_CASE("a library's functions are detoured however many files were mapped before it") {
  const Scratch scratch;
  for (int i = 0; i < 1100; ++i) scratch.Write("file" + std::to_string(i), "x");
  const std::string script =
      "import mmap, os\n"
      "for name in sorted(os.listdir()):\n"
      "    with open(name) as file: mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY).close()\n"
      "os.execvp('openssl', ['openssl', 'rand', '-hex', '16'])\n";
  const RunResult result = RunUnderMvx(scratch, {}, {"/usr/bin/python3", "-ISc", script});
  CheckFollowersKeptUp(result);
  CHECK(result.outcome.out.size() == 33);
}

TEST_CASE("a core dump has the program's backtrace, and not what it has kept out") {
  const std::string how = GENERATE("abort", "fault", "wait");
  CAPTURE(how);
  if (!ReadFile("/proc/sys/kernel/core_pattern").starts_with("core"))
    return Skip("cores do not go to the working folder");
  InEveryMode([&](const Scratch& scratch, Mode mode) {
    const std::string secret = "nothing-but-the-program-may-know-this";
    scratch.Write("secret", secret);
    MvxRun run(scratch, Options(mode), {Program("dumps_core"), how});
    run.process().ReadLine();
    if (how == "wait") {
      const pid_t leader = run.AwaitOnlyProcess(0);
      AwaitAsleep(run.process(), {leader});
      SignalDescendant(leader, SIGQUIT);
    }
    const Outcome outcome = run.Wait().outcome;
    if (outcome.status == 77) return Skip(outcome.out);
    CHECK(outcome.killed_by_signal);
    CHECK(!outcome.dumped_core);

    std::vector<std::filesystem::path> cores;
    for (const auto& entry : std::filesystem::directory_iterator(scratch.work())) {
      if (entry.path().filename().native().starts_with("core")) cores.push_back(entry);
    }
    REQUIRE(cores.size() == 1);
    CHECK(ReadFile(cores.front()).find(secret) == std::string::npos);
    const std::string backtrace =
        scratch.Output({"gdb", "-batch", "-nx", "-ex", "bt", Program("dumps_core"), cores.front()});
    CHECK_THAT(backtrace, Contains("MeetTheEnd") && Contains("in main"));
  });
}

TEST_CASE("nobody outside the run can write to an executable, for as long as it runs") {
  AsEachUser([](const Scratch& scratch) {
    const std::filesystem::path program = scratch.work() / "cat";
    scratch.Output({"cp", "/bin/cat", program});
    const auto is_busy = [&] {
      const int file = open(program.c_str(), O_WRONLY | O_CLOEXEC);
      const bool busy = file < 0 && errno == ETXTBSY;
      if (file >= 0) close(file);
      return busy;
    };
    // The script itself may write to it as soon as it has ended.
    MvxRun run(scratch, {}, {"sh", "-ec", "./cat; echo more >>cat; echo written"});
    run.process().Send("ready\n");
    run.process().ReadUntil("ready\n");
    run.process().WaitUntil("the executable to be busy", is_busy);
    run.process().CloseInput();
    const RunResult result = run.Wait();
    CheckAllAgreed(result);
    CHECK(result.outcome.out == "ready\nwritten\n");
    CHECK(!is_busy());
  });
}

}  // namespace
}  // namespace mvx::test
