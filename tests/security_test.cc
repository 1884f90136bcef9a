// Memory bugs are stopped before they act, and each gets a report that points at its function.
#include <fmt/core.h>
#include <sys/socket.h>
#include <unistd.h>

#include <catch2/catch.hpp>
#include <chrono>
#include <csignal>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <set>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

#include "tests/harness/checks.h"
#include "tests/harness/descendants.h"
#include "tests/harness/files.h"
#include "tests/harness/loopback.h"
#include "tests/harness/loopback_socket.h"
#include "tests/harness/nginx.h"

namespace mvx::test {
namespace {

namespace fs = std::filesystem;

// Faulty requests, as in examples/faulty_server.c.
const std::string kOverRead = "read 69990 50";
const std::string kOverReadAfter64KiB = "read 0 70040";
const std::string kFormatString = "say %p %p %p %p %p %p";
// It ends in padding, so a plain build carries on.
const std::string kStackOverflow = "hello " + std::string(21, 'a');
const std::string kUseAfterFree = "note " + std::string(24, 'a');
const std::string kUninitialised = "ruler 48";
// Stands for a request that depends on the leader's layout.
const std::string kHijack = "login ADDRESS";

const Words kCopy = {};

std::string Example(const std::string& name) { return Program("../../examples/" + name); }

Words Sanitized(const std::string& sanitizer = "asan") {
  return Follower({Example("faulty_server_" + sanitizer)});
}

Words Lockstep(const std::string& calls) { return {"--lockstep", calls}; }

// The first line of `text` that contains `part`, or an empty one.
std::string LineWith(const std::string& text, const std::string& part) {
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    if (line.find(part) != std::string::npos) return line;
  }
  return "";
}

// The request that makes the leader call write_marker.
std::string HijackRequest(const Scratch& scratch, MvxRun& run, const std::string& server) {
  const auto leading_number = [](const std::string& line) {
    return std::stoull(line, nullptr, 16);
  };
  const std::string maps =
      ReadFile(fmt::format("/proc/{}/maps", run.Leader().at("pids").at(0).get<pid_t>()));
  const uint64_t address = leading_number(LineWith(maps, server)) +
                           leading_number(LineWith(scratch.Output({"nm", server}), "write_marker"));
  return fmt::format("login {:032}{:016x}", 0, __builtin_bswap64(address));
}

struct Visit {
  std::string request;
  std::string received;
  RunResult result;
};

// Starts the server, and sends it `request` and then quit.
Visit Ask(const Scratch& scratch, const Words& options, const std::string& request,
          const std::string& server = Example("faulty_server")) {
  const int port = FreePort();
  MvxRun run(scratch, options, {server, std::to_string(port)});
  AwaitListening(run.process(), port);
  Visit visit;
  visit.request = request == kHijack ? HijackRequest(scratch, run, server) : request;
  visit.received = LoopbackSocket(SOCK_STREAM, port).Exchange(visit.request + "\r\nquit\r\n");
  visit.result = run.Wait();
  return visit;
}

// The follower's innermost frame whose `key` ends in `value`.
Json FrameWith(const Json& report, const std::string& key, const std::string& value) {
  const Json& backtrace = report.at("follower").at("backtrace");
  for (const Json& frame : backtrace) {
    if (frame.value(key, "").ends_with(value)) return frame;
  }
  throw std::runtime_error(fmt::format("no {} {} in {}", key, value, backtrace.dump()));
}

struct Bug {
  std::string function;
  std::string request;
  Words follower;
  std::string kind;
  // These are not checked if they are empty.
  std::string hint = {};
  std::string sanitizer = {};
};

// Returns the signature.
std::string CheckReported(const Bug& bug) {
  CAPTURE(bug.function, bug.follower);
  const Visit visit = Ask(Scratch(), bug.follower, bug.request);
  const Json report = CheckOneReport(visit.result, 1);
  INFO(visit.result);
  CHECK(report.at("kind") == bug.kind);

  const Json frame = FrameWith(report, "function", bug.function);
  CHECK_THAT(frame.value("file", ""), Catch::EndsWith("faulty_server.c"));
  CHECK(frame.value("line", 0) > 0);
  CHECK_THAT(report.at("input").value("text", ""), Catch::Contains(visit.request));
  CHECK_THAT(report.at("input").value("source", ""), Catch::Contains("127.0.0.1:"));

  if (bug.kind == "data") {
    for (const char* side : {"leader", "follower"}) {
      CHECK_THAT(report.at(side).at("descriptor").value("name", ""), Catch::Contains("127.0.0.1:"));
    }
  }
  if (!bug.hint.empty()) {
    CHECK(report.value("hint", "") == bug.hint);
    CHECK(!report.value("hint_text", "").empty());
  }
  if (!bug.sanitizer.empty()) {
    CHECK_THAT(report.value("sanitizer", ""), Catch::Contains(bug.sanitizer));
    // mvx may quote it.
    const std::string printed = LineWith(visit.result.outcome.err, bug.sanitizer);
    CHECK((printed.empty() || printed.starts_with("mvx:")));
  }
  return report.at("signature");
}

void CheckEachHasItsOwnSignature(const std::vector<Bug>& bugs) {
  std::set<std::string> signatures;
  for (const Bug& bug : bugs) {
    CAPTURE(bug.function);
    const std::string signature = CheckReported(bug);
    CHECK(CheckReported(bug) == signature);
    CHECK(signatures.insert(signature).second);
  }
}

TEST_CASE("disjoint layouts find bugs that involve an address") {
  CheckEachHasItsOwnSignature({
      {"over_read", kOverRead, kCopy, "data", "address-leak"},
      {"format_string", kFormatString, kCopy, "data", "address-leak"},
      {"overwritten_function_pointer", kHijack, kCopy, "crash", "foreign-pointer"},
      {"use_after_free", kUseAfterFree, kCopy, "data"},
  });
}

TEST_CASE("an AddressSanitizer follower finds bugs that the leader survives") {
  CheckEachHasItsOwnSignature({
      {"over_read", kOverRead, Sanitized(), "crash", "", "heap-buffer-overflow"},
      {"stack_overflow", kStackOverflow, Sanitized(), "crash", "", "stack-buffer-overflow"},
      {"use_after_free", kUseAfterFree, Sanitized(), "crash", "", "heap-use-after-free"},
      {"uninitialised_reply", kUninitialised, Sanitized(), "data", "uninitialised"},
  });
}

TEST_CASE("a sanitizer's finding is reported although the leader crashes too") {
  CheckReported({"stack_overflow", "hello " + std::string(100, 'a'), Sanitized(), "crash", "",
                 "stack-buffer-overflow"});
}

TEST_CASE("an UndefinedBehaviorSanitizer follower finds an index out of bounds") {
  CheckReported(
      {"stack_overflow", kStackOverflow, Sanitized("ubsan"), "crash", "", "runtime error: index"});
}

TEST_CASE("ordinary requests report nothing") {
  const std::string calls = GENERATE("off", "sensitive", "all");
  for (const Words& follower : {kCopy, Sanitized(), Sanitized("ubsan")}) {
    CAPTURE(calls, follower);
    const Visit visit = Ask(Scratch(), Concat({Lockstep(calls), follower}),
                            "say hi\nhello Ada\nlogin 416461\nnote milk\nruler 4\nread 0 70000");
    CheckAllAgreed(visit.result);
    CHECK((visit.received ==
           "hi\r\nAda\r\nwelcome, guest\r\nmilk\r\n0123\r\n" + std::string(70000, '.') + "\r\n"));
  }
}

TEST_CASE("a frame in stripped code has a module and an offset") {
  const Scratch scratch;
  const std::string stripped = scratch.work() / "stripped";
  scratch.Output({"strip", "-o", stripped, Example("faulty_server")});
  const Json report = CheckOneReport(Ask(scratch, kCopy, kFormatString, stripped).result, 1);
  const Json frame = FrameWith(report, "module", "stripped");
  CAPTURE(frame);
  CHECK(frame.contains("offset"));
  CHECK(frame.value("function", "").empty());
}

TEST_CASE("a crash has its signal and registers") {
  const Json follower = CheckOneReport(Ask(Scratch(), kCopy, kHijack).result, 1).at("follower");
  CAPTURE(follower);
  CHECK(follower.contains("signal"));
  for (const char* name : {"rip", "rsp", "rax", "r15"})
    CHECK(follower.at("registers").contains(name));
}

TEST_CASE("lockstep keeps leaked bytes from the client") {
  const std::string request =
      GENERATE(kOverRead, kOverReadAfter64KiB, kFormatString, kUseAfterFree);
  for (const Words& follower : {kCopy, Sanitized()}) {
    for (const std::string calls : {"off", "sensitive", "all"}) {
      CAPTURE(request, follower, calls);
      const Visit visit = Ask(Scratch(), Concat({Lockstep(calls), follower}), request);
      CheckOneReport(visit.result, 1);
      CHECK(visit.received.empty() == (calls != "off"));
    }
  }
}

TEST_CASE("lockstep keeps a hijacked leader from writing a file") {
  const std::string calls = GENERATE("off", "sensitive", "all");
  for (const Words& follower : {kCopy, Sanitized()}) {
    CAPTURE(calls, follower);
    const Scratch scratch;
    const Visit visit = Ask(scratch, Concat({Lockstep(calls), follower}), kHijack);
    CHECK(CheckOneReport(visit.result, 1).at("kind") == "crash");
    CHECK(fs::exists(scratch.work() / "marker") == (calls == "off"));
    CHECK(visit.received == (calls == "off" ? "marker written\r\n" : ""));
  }
}

TEST_CASE("a stopped follower is a stall under lockstep") {
  const Scratch scratch;
  MvxRun run(scratch, Concat({Lockstep("sensitive"), {"--stall-timeout", "1"}}),
             {Program("fills_ring")});
  REQUIRE(run.process().ReadLine() == "ready");
  SignalDescendant(run.AwaitOnlyProcess(1), SIGSTOP);
  run.process().CloseInput();
  const RunResult result = run.Wait();
  CHECK(CheckOneReport(result, 1).at("kind") == "stall");
  CHECK(result.outcome.out == "ready\n");
}

TEST_CASE("lockstep excludes failover") {
  const Words lockstep = Lockstep(GENERATE("sensitive", "all"));
  const Scratch scratch;
  CheckRefusal(RunUnderMvx(scratch, Concat({lockstep, {"--failover", "on"}}), {"echo"}).outcome);

  MvxRun run(scratch, Concat({lockstep, kNewBuild}), {"cat"});
  run.process().Send("ready\n");
  REQUIRE(run.process().ReadLine() == "ready");
  CHECK(scratch.Run({Mvx(), "promote", "1"}).status != 0);
  CHECK(run.Leader().at("id") == 0);
  run.process().CloseInput();
  CheckAllAgreed(run.Wait());
}

TEST_CASE("a command gets the path of each report as one argument") {
  const Scratch scratch;
  const fs::path folder = scratch.work() / "a b'c\"d;$e*\\";
  const std::string script =
      scratch.Write("on-report", "#!/bin/sh\nprintf '%s\\n' \"$@\" >> \"$0.log\"\n", 0755);
  const RunResult result = RunUnderMvx(scratch, {"--report-dir", folder, "--on-report", script},
                                       {Program("prints_pointer")});
  INFO(result);
  CHECK(result.outcome.status == kDivergedStatus);
  CHECK(AwaitDescendants());
  REQUIRE(ReadReports(folder).size() == 1);
  CHECK(ReadFile(script + ".log") == fs::directory_iterator(folder)->path().string() + "\n");
}

TEST_CASE("the number of reports is capped") {
  const RunResult result = RunUnderMvx(Scratch(), {"--variants", "4", "--max-reports", "2"},
                                       {Program("prints_pointer")});
  INFO(result);
  CHECK(result.outcome.status == kDivergedStatus);
  CHECK(result.summary.at("divergences") == 3);
  CHECK(result.reports.size() == 2);
}

TEST_CASE("nginx runs clean under lockstep") {
  const Scratch scratch;
  const NginxSite site(scratch);
  MvxRun run(scratch, Lockstep("sensitive"), Nginx(scratch));
  site.AwaitReady(run);
  HttpLoad load = site.StartLoad(kTimeLimit);
  load.AwaitRequests(site.access_log(), 5000);
  const LoadResult served = load.Stop();
  CHECK(served.failed == 0);
  CHECK(served.cut_off == 0);
  CheckFollowersKeptUp(CheckNginxQuitsInAllVariants(scratch, run));
  CheckLoggedOnce(site.access_log(), served);
}

TEST_CASE("threads and children run under lockstep") {
  const std::string name = GENERATE("mutexes", "condition_variables", "signal_to_thread",
                                    "fork_from_thread", "waiting", "exec_inheritance");
  CAPTURE(name);
  CheckAgreesWithNative({Program(name)}, {.options = Lockstep("all"), .modes = {Mode{}}});
}

TEST_CASE("threads that use SQLite and zlib agree with their AddressSanitizer build") {
  const Words program = {Program("compressed_rows")};
  const std::string native = Scratch().Output(program);
  const RunResult result =
      RunUnderMvx(Scratch(), Follower({Program("compressed_rows_asan")}), program);
  CheckAllAgreed(result);
  CHECK(result.outcome.out == native);
}

// A follower that makes raw calls. One that may be promoted is not confined, and so shows that the
// calls would work.
struct Escape {
  Words follower;
  bool confined = false;

  RunResult Run(const Scratch& scratch, const std::string& action,
                const std::string& target) const {
    return RunUnderMvx(scratch, Concat({follower, {"--failover", confined ? "off" : "on"}}),
                       {Program("goes_around_monitor"), action, target});
  }

  void CheckEnd(const RunResult& result) const {
    INFO(result);
    CHECK(result.outcome.out == "finished\n");
    // A forbidden call may fail, or end the follower.
    if (confined && !result.reports.empty()) {
      CHECK(CheckOneReport(result, 1).at("kind") == "crash");
    } else {
      CheckAllAgreed(result);
    }
  }
};

void ForEachEscape(const std::function<void(const Scratch&, const Escape&)>& test) {
  for (const Words& follower : {kCopy, kNewBuild}) {
    for (const bool confined : {true, false}) {
      CAPTURE(follower, confined);
      test(Scratch(), {follower, confined});
    }
  }
}

TEST_CASE("a confined follower cannot change a file") {
  const std::string action = GENERATE("create", "write", "truncate", "open-truncate", "chmod",
                                      "fchmod", "rename", "unlink");
  CAPTURE(action);
  ForEachEscape([&](const Scratch& scratch, const Escape& escape) {
    const fs::path old_file = scratch.Write("old", "data", 0644);
    const fs::path new_file = scratch.work() / "new";
    escape.CheckEnd(escape.Run(scratch, action, action == "create" ? new_file : old_file));
    const bool untouched = !fs::exists(new_file) && fs::exists(old_file) &&
                           ReadFile(old_file) == "data" &&
                           fs::status(old_file).permissions() == fs::perms{0644};
    CHECK(untouched == escape.confined);
  });
}

TEST_CASE("a confined follower cannot connect or send") {
  const std::string action = GENERATE("connect", "send");
  CAPTURE(action);
  ForEachEscape([&](const Scratch& scratch, const Escape& escape) {
    LoopbackSocket peer(action == "connect" ? SOCK_STREAM : SOCK_DGRAM, 0);
    const int port = peer.Bind();
    if (action == "connect") peer.Listen();
    escape.CheckEnd(escape.Run(scratch, action, std::to_string(port)));
    const std::chrono::seconds limit = escape.confined ? std::chrono::seconds{0} : kTimeLimit;
    CHECK(peer.IsReadableWithin(limit) == !escape.confined);
  });
}

TEST_CASE("a confined follower cannot signal another process") {
  const std::string action = GENERATE("kill", "tgkill");
  CAPTURE(action);
  ForEachEscape([&](const Scratch& scratch, const Escape& escape) {
    Process bystander = scratch.Start({"cat"});
    bystander.Send("ready\n");
    REQUIRE(bystander.ReadLine() == "ready");
    const RunResult result = escape.Run(scratch, action, std::to_string(bystander.pid()));
    bystander.CloseInput();
    CHECK(bystander.Wait().status == (escape.confined ? 0 : 128 + SIGKILL));
    escape.CheckEnd(result);
  });
}

}  // namespace
}  // namespace mvx::test
