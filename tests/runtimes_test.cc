// Language runtimes. They hash and order by address, and run with no option.
#include <catch2/catch.hpp>
#include <string>

#include "tests/harness/checks.h"
#include "tests/harness/files.h"
#include "tests/harness/http.h"
#include "tests/harness/loopback.h"

namespace mvx::test {
namespace {

// `server` takes a port, serves index.html from its working folder, and exits when stdin ends.
void CheckHttpServer(const Scratch& scratch, const Words& server, int requests) {
  const int port = FreePort();
  scratch.Write("index.html", kPage);
  MvxRun run(scratch, {}, Concat({server, {std::to_string(port)}}), 2 * kTimeLimit);
  AwaitListening(run.process(), port);

  REQUIRE(Fetch(scratch, port, "/index.html") == kPage);
  CheckServesPage(scratch, Url(port, "/index.html"), requests, {});
  run.process().CloseInput();
  CheckCleanEnd(run);
}

// Leaves ./program.
void BuildGo(const Scratch& scratch, const std::string& source) {
  scratch.Output({"go", "build", "-o", "program", DataFile(source)});
}

void CheckGoProgramAgrees(const std::string& source) {
  const auto build = [&](const Scratch& scratch) { BuildGo(scratch, source); };
  CheckAgreesWithNative({"./program"}, {.prepare = build, .modes = {Mode{}}});
}

TEST_CASE("a Python server serves load") {
  CheckHttpServer(Scratch(), {"python3", DataFile("file_server.py")}, 2000);
}

TEST_CASE("some of CPython's own tests have their native results") {
  const Scratch scratch;
  const Words modules = {"test_fcntl", "test_mmap",   "test_epoll",        "test_popen",
                         "test_pty",   "test_thread", "test_threadsignals"};
  const Outcome outcome =
      scratch.Start(Concat({{DataFile("cpython.sh"), Mvx()}, modules}), 4 * kTimeLimit).Wait();
  INFO(outcome);
  CHECK(outcome.status == 0);
  CHECK_THAT(outcome.out, Catch::EndsWith("\n7 passed, 0 failed\n"));
}

TEST_CASE("a Node.js server serves load") {
  CheckHttpServer(Scratch(), {"node", DataFile("file_server.js")}, 3000);
}

TEST_CASE("a Ruby server serves load") {
  CheckHttpServer(Scratch(), {"ruby", DataFile("file_server.rb")}, 1000);
}

TEST_CASE("a Go server serves load") {
  const Scratch scratch;
  BuildGo(scratch, "file_server.go");
  CheckHttpServer(scratch, {"./program"}, 5000);
}

TEST_CASE("a Java server serves load") {
  const Scratch scratch;
  scratch.Output({"javac", "-d", ".", DataFile("FileServer.java")});
  CheckHttpServer(scratch, {"java", "FileServer"}, 3000);
}

TEST_CASE("goroutines make calls on small stacks") { CheckGoProgramAgrees("small_stacks.go"); }

TEST_CASE("Go collects garbage while a goroutine spins") {
  CheckGoProgramAgrees("spin_during_gc.go");
}

}  // namespace
}  // namespace mvx::test
