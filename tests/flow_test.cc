// Syscall-flow policies: learning them, enforcing them, and their files.
#include <fmt/core.h>

#include <catch2/catch.hpp>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "tests/harness/checks.h"
#include "tests/harness/descendants.h"
#include "tests/harness/files.h"
#include "tests/harness/http.h"
#include "tests/harness/loopback.h"
#include "tests/harness/nginx.h"
#include "tests/harness/recording.h"

namespace mvx::test {
namespace {

namespace fs = std::filesystem;
using Catch::Contains;

const std::string kPolicy = "policy.json";
const Words kAlone = {"--variants", "1"};

// Steps for the program flow_steps, in which mkdir may only follow getppid.
const std::string kTraining = "pupmrp";
const std::string kAllowed = "pmrpupupmrpmrp";
// By the time of the violation, the usual site has been rewritten and checked.
const std::string kNewSite = "pmrpmrpMrp";
const std::string kNewOrder = "pmrpmrpumrp";

Words Steps(const std::string& steps, const Words& next_program = {}) {
  return Concat({{Program("flow_steps"), steps}, next_program});
}

Words LearnCommand(const Words& program, const Words& options = {}) {
  return Concat({{Mvx(), "flow", "learn", "-o", kPolicy}, options, {"--"}, program});
}

void Learn(const Scratch& scratch, const Words& program, const Words& options = {}) {
  const Outcome outcome = scratch.Run(LearnCommand(program, options));
  INFO(outcome);
  REQUIRE(outcome.status == 0);
}

// The result holds only the reports of this run.
RunResult Enforce(const Scratch& scratch, const Words& program, const Words& options = kAlone) {
  fs::remove_all(scratch.state() / "mvx");
  return RunUnderMvx(scratch, Concat({{"--flow", kPolicy}, options}), program);
}

std::string PolicyText(const Scratch& scratch) { return ReadFile(scratch.work() / kPolicy); }

Json OnlyExecutable(const Scratch& scratch) {
  const Json executables = Json::parse(PolicyText(scratch)).at("executables");
  REQUIRE(executables.size() == 1);
  return executables.front();
}

void CheckClean(const RunResult& result) {
  INFO(result);
  CHECK(result.outcome.status == 0);
  CHECK(result.outcome.err.empty());
  CHECK(result.reports.empty());
}

void CheckViolations(const RunResult& result, size_t count, const std::string& call = "mkdir") {
  INFO(result);
  CHECK(result.outcome.status == kDivergedStatus);
  CHECK_THAT(result.outcome.err, Catch::StartsWith("mvx:") && Contains(call));
  REQUIRE(result.reports.size() == count);
  for (const Json& report : result.reports) {
    CHECK(report.at("kind") == "flow");
    CHECK(report.at("leader").at("call") == call);
  }
  CHECK(AwaitDescendants());
}

void CheckStopped(const Scratch& scratch, const RunResult& result) {
  CheckViolations(result, 1);
  CHECK(!fs::exists(scratch.work() / "made"));
  CHECK_THAT(result.outcome.out, !Contains("end"));
}

// A copy of `original` in the working folder, whose build id differs by `change`.
std::string WriteBuild(const Scratch& scratch, const std::string& name, char change,
                       const std::string& original = Program("flow_steps")) {
  std::string image = ReadFile(original);
  const std::string_view type_and_owner("\3\0\0\0GNU\0", 8);
  const size_t note = image.find(type_and_owner);
  REQUIRE(note != std::string::npos);
  image[note + type_and_owner.size()] ^= change;
  return scratch.Write(name, image, 0755);
}

TEST_CASE("a new site and a new order are stopped before they act") {
  InEveryModeWithFailover([](const Scratch& scratch, Mode mode) {
    Learn(scratch, Steps(kTraining));
    for (const char* variants : {"1", "2"}) {
      const Words options = Options(mode, {"--variants", variants});
      CheckClean(Enforce(scratch, Steps(kAllowed), options));
      CheckStopped(scratch, Enforce(scratch, Steps(kNewSite), options));
      CheckStopped(scratch, Enforce(scratch, Steps(kNewOrder), options));
    }
  });
}

TEST_CASE("a new order is stopped at a call that has a fast path of its own") {
  const Scratch scratch;
  Learn(scratch, Steps(kTraining));
  const Words options = {"--variants", GENERATE("1", "2")};
  CheckViolations(Enforce(scratch, Steps("pupupuupmrp"), options), 1, "getuid");
}

TEST_CASE("a flow report says where the call came from") {
  const Scratch scratch;
  Learn(scratch, Steps(kTraining));
  const RunResult result = Enforce(scratch, Steps(kNewSite));
  CheckStopped(scratch, result);
  CHECK(result.reports[0].at("leader").at("backtrace").at(0).at("function") ==
        "MakeFolderElsewhere");
  for (const char* format : {"text", "json", "html", "sarif"}) {
    CHECK_THAT(scratch.Output({Mvx(), "report", scratch.state() / "mvx", "--format", format}),
               Contains("flow") && Contains("MakeFolderElsewhere"));
  }
}

TEST_CASE("order and sites can be checked alone") {
  const Scratch scratch;
  Learn(scratch, Steps(kTraining));
  CheckClean(Enforce(scratch, Steps(kNewSite), {"--flow-check", "order"}));
  CheckStopped(scratch, Enforce(scratch, Steps(kNewOrder), {"--flow-check", "order"}));
  CheckClean(Enforce(scratch, Steps(kNewOrder), {"--flow-check", "sites"}));
  CheckStopped(scratch, Enforce(scratch, Steps(kNewSite), {"--flow-check", "sites"}));
}

TEST_CASE("--flow-action report tells of each violation once and goes on") {
  const Scratch scratch;
  Learn(scratch, Steps(kTraining));
  Learn(scratch, Steps("ppfp"));
  const std::string policy = PolicyText(scratch);
  const std::string both = kNewSite + kNewOrder;
  const RunResult result =
      Enforce(scratch, Steps(both + both + "f" + both), {"--flow-action", "report"});
  CheckViolations(result, 2);
  CHECK(result.outcome.out == "begin\nchild: 0\nend\n");
  CHECK(result.variant(1).at("state") == "exited");
  CHECK(PolicyText(scratch) == policy);
}

TEST_CASE("further runs extend a policy") {
  const Scratch scratch;
  Learn(scratch, Steps(kTraining));
  const std::string first = PolicyText(scratch);
  for (const Words& options : {Words{}, Words{"--no-rewrite"}, Words{"--variants", "2"}}) {
    Learn(scratch, Steps(kAllowed), options);
    CHECK(PolicyText(scratch) == first);
  }
  Learn(scratch, Steps("pMrp"));
  CheckClean(Enforce(scratch, Steps(kNewSite + "u" + kAllowed)));
  CheckStopped(scratch, Enforce(scratch, Steps(kNewOrder)));
}

TEST_CASE("runs that learn at the same time lose nothing") {
  constexpr char kRuns = 6;
  const Scratch scratch;
  Words builds;
  for (char i = 0; i < kRuns; ++i) builds.push_back(WriteBuild(scratch, std::to_string(i), i));
  std::vector<std::unique_ptr<Process>> runs;
  runs.reserve(kRuns);
  // A Process cannot be moved, which rules out make_unique.
  for (const std::string& build : builds)
    runs.emplace_back(new Process(scratch.Start(LearnCommand({build, "w"}))));
  for (const auto& run : runs) run->ReadUntil("waiting\n");
  for (const auto& run : runs) run->CloseInput();
  for (const auto& run : runs) CHECK(run->Wait().status == 0);
  CHECK(Json::parse(PolicyText(scratch)).at("executables").size() == builds.size());
}

TEST_CASE("vDSO calls are not part of the flow, and generated code is") {
  const Scratch scratch;
  Learn(scratch, Steps(kTraining));
  CheckClean(Enforce(scratch, Steps("cpcucpc")));
  Learn(scratch, Steps("pp"));
  CheckViolations(Enforce(scratch, Steps("pgp")), 1, "getppid");
  Learn(scratch, Steps("pgp"));
  CheckClean(Enforce(scratch, Steps("pgpgp")));
}

TEST_CASE("a handler has its own start, and returns to the interrupted state") {
  InEveryMode([](const Scratch& scratch, Mode mode) {
    Learn(scratch, Steps("psupmrpkp"));
    CHECK(OnlyExecutable(scratch).at("transitions").at("signal") == Json{"getgid"});
    CheckClean(Enforce(scratch, Steps("spuspsmsrspkp"), Options(mode)));
    CheckStopped(scratch, Enforce(scratch, Steps("pusm"), Options(mode)));
    CheckStopped(scratch, Enforce(scratch, Steps("pS"), Options(mode)));
  });
}

TEST_CASE("each thread has its own state") {
  InEveryMode([](const Scratch& scratch, Mode mode) {
    Learn(scratch, Steps("pt" + kTraining));
    CheckClean(Enforce(scratch, Steps("pt" + kAllowed), Options(mode)));
    CheckStopped(scratch, Enforce(scratch, Steps("pt" + kNewOrder), Options(mode)));
  });
}

TEST_CASE("a violation ends only its process, or with --on-divergence stop all") {
  const Scratch scratch;
  Learn(scratch, Steps("pf" + kTraining));
  for (const Words& options : {kAlone, Words{"--variants", "2"}, kNewBuild}) {
    CheckClean(Enforce(scratch, Steps("pf" + kAllowed), options));
    const RunResult result = Enforce(scratch, Steps("pf" + kNewSite), options);
    CheckViolations(result, 1);
    CHECK(result.outcome.out == "begin\nchild: 0x9\nend\n");
  }
  CheckStopped(scratch, Enforce(scratch, Steps("pf" + kNewSite), {"--on-divergence", "stop"}));
}

TEST_CASE("execve switches to the new program's policy") {
  InEveryMode([](const Scratch& scratch, Mode mode) {
    const std::string second = WriteBuild(scratch, "second", 1);
    Learn(scratch, Steps("pumrpx", {second, kTraining}));
    CheckClean(Enforce(scratch, Steps("pumrpx", {second, kAllowed}), Options(mode)));
    // The first program may do that.
    CheckStopped(scratch, Enforce(scratch, Steps("px", {second, "pumrp"}), Options(mode)));
  });
}

TEST_CASE("execve of a program that the policy does not know is a violation") {
  const Scratch scratch;
  Learn(scratch, Steps("px", {"/bin/true"}));
  const RunResult result = Enforce(scratch, Steps("px", {"/bin/mkdir", "made"}));
  INFO(result);
  CHECK(result.outcome.status == kDivergedStatus);
  REQUIRE(result.reports.size() == 1);
  CHECK(result.reports[0].at("kind") == "flow");
  CHECK(!fs::exists(scratch.work() / "made"));
}

TEST_CASE("the policy holds beside another build, and after its promotion") {
  const Scratch scratch;
  const std::string other = WriteBuild(scratch, "other", 1);
  Learn(scratch, Steps("pw" + kTraining));
  Learn(scratch, {other, "pw" + kTraining});
  const auto run_steps = [&](const std::string& steps, bool promotes) {
    fs::remove_all(scratch.state() / "mvx");
    MvxRun run(scratch, Concat({{"--flow", kPolicy}, Follower({other})}), Steps("pw" + steps));
    run.process().ReadUntil("waiting\n");
    if (promotes) run.Promote(1);
    run.process().CloseInput();
    return run.Wait();
  };
  for (const bool promotes : {false, true}) {
    CAPTURE(promotes);
    CheckAllAgreed(run_steps(kAllowed, promotes));
    CheckStopped(scratch, run_steps(kNewSite, promotes));
    CheckStopped(scratch, run_steps(kNewOrder, promotes));
  }
}

TEST_CASE("a run under a policy can be recorded and replayed") {
  const Scratch scratch;
  Learn(scratch, Steps(kTraining));
  const RunResult recorded = Enforce(scratch, Steps(kAllowed), kRecordAlone);
  CheckClean(recorded);
  CheckReplays(scratch, recorded);

  fs::remove(scratch.work() / kRecording);
  CheckStopped(scratch, Enforce(scratch, Steps(kNewSite), kRecordAlone));
  const RunResult replay = Replay(scratch);
  INFO(replay);
  CHECK(replay.outcome.out == "begin\n");
  CHECK(replay.reports.empty());
}

TEST_CASE("nginx runs clean under a policy learned from a different load") {
  const Scratch scratch;
  const int port = FreePort();
  const std::string url = Url(port, "/index.html");
  ConfigureNginx(scratch, fmt::format("server {{ listen 127.0.0.1:{}; }}", port));
  // Among a master and its workers, races decide the order at start-up and at the end.
  const auto [directives, check] = GENERATE(table<std::string, std::string>(
      {{"daemon off; master_process off;", "both"}, {"daemon on;", "sites"}}));
  const Words nginx = Nginx(scratch, {"-g", directives});
  {
    Process training = scratch.Start(LearnCommand(nginx));
    AwaitListening(training, port);
    REQUIRE(Fetch(scratch, port, "/index.html") == kPage);
    CheckServesPage(scratch, url, 1000, {});
    CheckServesPage(scratch, url, 5000);
    scratch.Output(Nginx(scratch, {"-s", "quit"}));
    REQUIRE(training.Wait().status == 0);
  }
  MvxRun run(scratch, {"--flow", kPolicy, "--flow-check", check}, nginx);
  AwaitListening(run.process(), port);
  const std::string other_page = "<p>" + std::string(3000, 'y') + "</p>\n";
  scratch.Write("other.html", other_page);
  CHECK(scratch.Output({"curl", "--silent", Url(port, "/other.html?[1-3]")}) ==
        other_page + other_page + other_page);
  CheckServesPage(scratch, url + "?again", 300, {"-H", "Cookie: a=b"});
  CheckNginxQuitsInAllVariants(scratch, run);
}

TEST_CASE("a policy for another build is refused before the program starts") {
  Scratch scratch;
  const auto check_refused = [&](const Words& program, const std::string& named) {
    const Outcome outcome = Enforce(scratch, program, {}).outcome;
    CheckRefusal(outcome);
    CHECK_THAT(outcome.err, Contains(named));
    CHECK(AwaitDescendants());
  };
  SECTION("of the program") {
    Learn(scratch, {WriteBuild(scratch, "updated", 0), kTraining});
    check_refused({WriteBuild(scratch, "updated", 1), kTraining}, "updated");
    check_refused({"/bin/echo", "started"}, "echo");
  }
  SECTION("of a library") {
    const std::string libc = "/lib/x86_64-linux-gnu/libc.so.6";
    scratch.SetVariables({"LD_LIBRARY_PATH=" + scratch.work().string()});
    WriteBuild(scratch, "libc.so.6", 0, libc);
    Learn(scratch, Steps(kTraining));
    CheckClean(Enforce(scratch, Steps(kTraining)));
    WriteBuild(scratch, "libc.so.6", 1, libc);
    check_refused(Steps(kTraining), "libc.so.6");
  }
}

const std::string kSample = R"({
  "format": 1,
  "builds": {"ab12": "/opt/a \"b\" &c\\", "cd34": "/lib/libc.so.6"},
  "executables": {"ab12": {
    "transitions": {"start": ["read"], "read": ["read", "write", "syscall_400"], "write": ["read"]},
    "sites": {"read": {"cd34": ["0x10", "0x20"], "generated": ["0x0"]}, "write": {"ab12": ["0x30"]},
              "syscall_400": {"cd34": ["0x40"]}}}}
}
)";

std::string Replaced(std::string text, const std::string& from, const std::string& to) {
  for (size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size())
    text.replace(at, from.size(), to);
  return text;
}

std::string Show(const Scratch& scratch, const std::string& text, const Words& options = {}) {
  return scratch.Output(Concat({{Mvx(), "flow", "show", scratch.Write(kPolicy, text)}, options}));
}

TEST_CASE("mvx flow show measures and draws a policy") {
  const Scratch scratch;
  CHECK_THAT(Show(scratch, kSample),
             Contains("states                 4\n") &&
                 Contains("transitions per state  mean 1.25, max 3 (read)\n") &&
                 Contains("sites per call         mean 1.67, max 3 (read)\n") &&
                 Contains("12 transitions (4 states x 3 calls)") && Contains("2.4x"));
  CHECK_THAT(Show(scratch, kSample, {"--dot"}),
             Catch::StartsWith("digraph") && Contains("e1_read -> e1_syscall_400;") &&
                 Contains(R"(label="\"/opt/a \\\"b\\\" &amp;c\\\\\"\nab12";)"));
}

TEST_CASE("a policy means the same however it was saved") {
  const Scratch scratch;
  const std::string shown = Show(scratch, kSample);
  for (const std::string& text :
       {Replaced(kSample, "\n", "\r\n"), "\xef\xbb\xbf" + kSample, Json::parse(kSample).dump(),
        Json::parse(kSample).dump(1, '\t'), Replaced(kSample, "ab12", "AB12")}) {
    CHECK(Show(scratch, text) == shown);
  }
}

TEST_CASE("a damaged policy is refused before the program starts, and left as it is") {
  const auto [text, cause] = GENERATE(table<std::string, std::string>({
      {kSample.substr(0, kSample.size() / 2), "ends too early"},
      {kSample + "}", "line 9"},
      {kSample + '\0', "zero byte"},
      {std::string(10'000, '[') + std::string(10'000, ']'), "not a flow policy"},
      {Replaced(kSample, ": 1,", ": 2,"), "newer mvx"},
      {Replaced(kSample, ": 1,", ": 1e999,"), "too large"},
      {Replaced(kSample, "sites", "sights"), "\"sites\" is missing"},
      {Replaced(kSample, "write", "wirte"), "wirte"},
      {Replaced(kSample, "_400", "_512"), "syscall_512"},
      {Replaced(kSample, "[\"read\"]", "[\"start\"]"), "start"},
      {Replaced(kSample, "[\"read\"]", "[0]"), "not a string"},
      {Replaced(kSample, "0x30", "-0x30"), "not an offset"},
      {Replaced(kSample, "generated", "ef56"), "ef56"},
  }));
  const Scratch scratch;
  scratch.Write(kPolicy, text);
  for (const Outcome& outcome :
       {Enforce(scratch, Steps("p")).outcome, scratch.Run(LearnCommand(Steps("p"))),
        scratch.Run({Mvx(), "flow", "show", kPolicy})}) {
    CheckRefusal(outcome);
    CHECK_THAT(outcome.err, Contains(kPolicy) && Contains(cause));
  }
  CHECK(PolicyText(scratch) == text);
}

TEST_CASE("bad flow options are refused before the program starts") {
  const Scratch scratch;
  CheckRefusal(Enforce(scratch, Steps("p")).outcome);
  CheckRefusal(
      scratch.Run(Concat({{Mvx(), "flow", "learn", "-o", "no/folder", "--"}, Steps("p")})));
  Learn(scratch, Steps("p"));
  CheckRefusal(Enforce(scratch, Steps("p"), {"--flow-check", "neither"}).outcome);
  CheckRefusal(Enforce(scratch, Steps("p"), {"--flow-action", "ignore"}).outcome);

  fs::resize_file(scratch.work() / kPolicy, 17 << 20);
  const Outcome outcome = Enforce(scratch, Steps("p")).outcome;
  CheckRefusal(outcome);
  CHECK_THAT(outcome.err, Contains("16 MiB"));
}

}  // namespace
}  // namespace mvx::test
