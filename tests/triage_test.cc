// How `mvx triage` is used: its corpus, its folder, resuming, minimizing and showing the findings.
#include "tests/harness/triage.h"

#include <sys/stat.h>

#include <catch2/catch.hpp>
#include <csignal>

#include "tests/harness/checks.h"
#include "tests/harness/descendants.h"
#include "tests/harness/files.h"

namespace mvx::test {
namespace {

namespace fs = std::filesystem;
using Catch::Contains;

Words Planted() { return {Program("planted_O2"), "@@"}; }

std::string ReadOutput(const Scratch& scratch, const std::string& name) {
  return ReadFile(scratch.work() / "out" / name);
}

TEST_CASE("a fuzzer's folder is taken as it is, and what cannot be read is named") {
  const Scratch scratch;
  for (const char* note :
       {"fuzzer_stats", "plot_data", "cmdline", ".cur_input", "queue/.state/x/id:0"})
    AddInput(scratch, std::string("default/") + note, "n");
  AddInput(scratch, "default/crashes/README.txt", "Command line used to find this crash:\n");
  AddInput(scratch, "fuzz-0.log", "n");
  AddInput(scratch, "default/crashes/id:000000,sig:11,src:000000+000001,op:havoc", "n");
  AddInput(scratch, "default/queue/id:000000,orig:seed", "");
  AddInput(scratch, "-rf $(x) 'a\"\n\033[31m\xff", "c");
  AddInput(scratch, "secret", "w");
  const fs::path corpus = scratch.work() / "corpus";
  fs::permissions(corpus / "secret", fs::perms::none);
  fs::create_symlink("nowhere", corpus / "dangling");
  fs::create_directory_symlink(".", corpus / "loop");
  REQUIRE(mkfifo((corpus / "fifo").c_str(), 0644) == 0);

  const TriageResult result = Triage(scratch, {}, Planted());
  INFO(result);
  CHECK(result.outcome.status == kDivergedStatus);
  CHECK(result.list.at("inputs") == 3);
  CHECK(result.list.at("clean") == 1);
  CHECK(result.list.at("findings").size() == 2);
  CHECK(result.list.at("errors").size() == 3);
  CHECK_THAT(result.outcome.err, Contains("corpus/secret") && Contains("Permission denied") &&
                                     Contains("corpus/dangling") && Contains("corpus/fifo"));
  CHECK_THAT(result.outcome.out + result.outcome.err + scratch.Output({Mvx(), "report", "out"}),
             !Contains("\033"));
}

TEST_CASE("the target cannot change the corpus, and its output goes to the finding") {
  const Scratch scratch;
  AddInput(scratch, "a.txt", "kept");
  const TriageResult result =
      Triage(scratch, {},
             {"sh", "-c", R"(cat "${0#in=}"; echo gone >"${0#in=}"; echo oops >&2; kill -ABRT $$)",
              "in=@@"});
  INFO(result);
  CHECK(ReadFile(scratch.work() / "corpus/a.txt") == "kept");
  const std::string signature = result.FindingOf("a.txt").at("signature");
  CHECK(ReadOutput(scratch, signature + "/original.txt") == "kept");
  CHECK(ReadOutput(scratch, signature + "/stdout") == "kept");
  CHECK(ReadOutput(scratch, signature + "/stderr") == "oops\n");
  CHECK_THAT(result.outcome.out + result.outcome.err, !Contains("kept") && !Contains("oops"));
  CHECK(AwaitDescendants());
}

TEST_CASE("a finding has all that it takes to reproduce it") {
  const bool uses_stdin = GENERATE(false, true);
  const Scratch scratch;
  AddInput(scratch, "leak", "u");
  AddInput(scratch, "crash", "n");
  const Words program = uses_stdin ? Words{Program("planted_O2")} : Planted();
  const TriageResult result = Triage(scratch, {"--variants", "3"}, program);
  INFO(result);
  fs::remove_all(scratch.work() / "corpus");
  for (const auto& [name, status] :
       {std::pair("leak", kDivergedStatus), {"crash", 128 + SIGSEGV}}) {
    const Json report = ReportOf(scratch, result.FindingOf(name));
    CHECK(report.at("command").at(0) == program.front());
    CHECK(report.at("folder") == scratch.work().native());
    CHECK(report.at("build_ids").at(program.front()).get<std::string>().size() >= 16);
    const std::string command = report.at("reproduce");
    CHECK_THAT(command, Contains("--variants 3"));
    CHECK(scratch.Run({"sh", "-c", "cd / && " + command}).status == status);
  }
}

TEST_CASE("an interrupted triage goes on where it was") {
  const int signal = GENERATE(SIGINT, SIGKILL);
  const Scratch scratch;
  for (const char* name : {"a", "b", "c", "d"}) AddInput(scratch, name, name);
  // It logs each input, crashes on the first, and waits at the third until the file `go` is there.
  const Words program = {"sh", "-c",
                         R"(read -r name; echo "$name" >>log; [ "$name" != a ] || kill -SEGV $$
                                        [ "$name" != c ] || [ -e go ] || sleep 100)"};
  const Words options = {"-j", "1", "--timeout", "100"};
  const fs::path log = scratch.work() / "log";
  Process first = scratch.Start(TriageCommand(options, program));
  first.WaitUntil("the third input",
                  [&] { return fs::exists(log) && ReadFile(log).ends_with("c\n"); });
  CheckRefusal(scratch.Run(TriageCommand(options, program)));
  first.Signal(signal);
  CHECK(first.Wait().status == 128 + signal);
  CHECK(AwaitDescendants());
  if (signal == SIGINT) CHECK(ReadTriageList(scratch).at("complete") == false);

  scratch.Write("go", "");
  scratch.Write("log", "");
  const TriageResult result = Triage(scratch, options, program);
  INFO(result);
  CHECK(ReadFile(log) == "c\nd\n");
  CHECK(result.outcome.status == kDivergedStatus);
  CHECK(result.list.at("inputs") == 4);
  CHECK(result.list.at("clean") == 3);
  CHECK(result.FindingOf("a").at("kind") == "crash");
}

TEST_CASE("a changed input or build is run again, and earlier findings are kept aside") {
  const Scratch scratch;
  const fs::path target = scratch.Write("target", ReadFile(Program("planted_O2")), 0755);
  AddInput(scratch, "one", "n");
  AddInput(scratch, "two", "x");
  const std::string signature =
      Triage(scratch, {}, {target, "@@"}).FindingOf("one").at("signature");
  AddInput(scratch, "two", "n and more");
  CHECK(Triage(scratch, {}, {target, "@@"}).FindingOf("two").at("inputs").size() == 2);

  scratch.Write("target", ReadFile("/bin/true"), 0755);
  const TriageResult result = Triage(scratch, {}, {target, "@@"});
  INFO(result);
  CHECK(result.outcome.status == 0);
  CHECK(result.list.at("clean") == 2);
  CHECK(ReadOutput(scratch, "earlier-1/" + signature + "/original") == "n");
}

TEST_CASE("--minimize gives the smallest input with the same signature") {
  const Scratch scratch;
  for (const std::string letter : {"c", "n", "t"})
    AddInput(scratch, letter, letter + std::string(3000, '+'));
  const TriageResult result = Triage(scratch, {"--minimize", "--timeout", "0.3"}, Planted());
  INFO(result);
  for (const char* letter : {"c", "n", "t"})
    CHECK(ReadOutput(scratch, result.FindingOf(letter).at("minimized")) == letter);
}

TEST_CASE("each format shows the findings by severity") {
  const Scratch scratch;
  for (const char* name : {"n1", "n2", "h", "j"}) AddInput(scratch, name, name);
  REQUIRE(Triage(scratch, {}, Planted()).outcome.status == kDivergedStatus);
  const auto show = [&](const char* format) {
    return scratch.Output({Mvx(), "report", "out", "--format", format});
  };
  for (const char* format : {"text", "html", "json", "sarif"}) {
    const std::string text = show(format);
    CAPTURE(format, text);
    CHECK(text.find("jump_wild") < text.find("leak_heap"));
    CHECK(text.find("leak_heap") < text.find("write_null"));
    CHECK(text.find("write_null") != std::string::npos);
  }
  const Json run = Json::parse(show("sarif")).at("runs").at(0);
  for (size_t i = 0; const char* level : {"error", "warning", "note"}) {
    const Json& result = run.at("results").at(i++);
    CHECK(result.at("level") == level);
    const Json& rule =
        run.at("tool").at("driver").at("rules").at(result.at("ruleIndex").get<size_t>());
    CHECK(rule.at("properties").contains("security-severity"));
  }
  CHECK(run.at("results").at(2).at("occurrenceCount") == 2);

  if (!fs::exists("/usr/bin/chromium")) return Skip("chromium is not installed");
  const std::string dom =
      scratch.Output({"chromium", "--headless", "--no-sandbox", "--disable-gpu",
                      "--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND",
                      "--dump-dom", "file://" + scratch.Write("page.html", show("html"))});
  CHECK_THAT(dom, Contains("<span class=\"kind high\">high</span>") && Contains("To reproduce it"));
}

TEST_CASE("a triage that cannot start says why, and makes nothing") {
  const Scratch scratch;
  AddInput(scratch, "a", "a");
  CheckRefusal(Triage(scratch, {}, {"./missing"}).outcome, 127);
  for (const Words& options : {Words{"-j", "0"},
                               {"--timeout", "nan"},
                               {"--record", "file"},
                               {"--failover", "on"},
                               {"--on-divergence", "continue"}})
    CheckRefusal(Triage(scratch, options, {"true"}).outcome);
  CheckRefusal(scratch.Run({Mvx(), "triage", "missing", "-o", "out", "--", "true"}));
  CheckRefusal(scratch.Run({Mvx(), "triage", "corpus", "-o", "corpus/out", "--", "true"}));
  CHECK_FALSE(fs::exists(scratch.work() / "out"));
  CHECK_FALSE(fs::exists(scratch.work() / "corpus/out"));
}

}  // namespace
}  // namespace mvx::test
