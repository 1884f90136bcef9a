// `mvx report`, on the samples in data/reports.
#include <sys/stat.h>

#include <catch2/catch.hpp>
#include <string>

#include "tests/harness/checks.h"
#include "tests/harness/files.h"

namespace mvx::test {
namespace {

using Catch::Contains;

const Words kFormats = {"text", "json", "html", "sarif"};

// Markup, C0, C1, a bidi override and invalid UTF-8: as a file name has them, and as JSON does.
const std::string kHostileName = "\"'><img src=x>\x1b[2J\r\n\xc2\x9b\xe2\x80\xae\xff\xe2\x80\xac";
const std::string kHostileString =
    R"(\"'></pre></title><img src=x><script>1</script>[a](b){0}\u001b[2J\r\u0000\u007f\u009b)"
    R"(\u202e\ud800)"
    "\xff\xc0\xaf\xed\xa0\x80\xe2\x80";

std::string Sample(const std::string& name) {
  return ReadFile(DataFile("reports/" + name + ".json"));
}

std::string Replace(std::string text, const std::string& from, const std::string& to) {
  for (size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size()) {
    text.replace(at, from.size(), to);
  }
  return text;
}

// The smallest report, with more members.
std::string ReportWith(const std::string& members) {
  return R"({"format": 1, "kind": "call", "variant": 1, "signature": "ab")" + members + "}";
}

Words Show(const std::string& path, const std::string& format = "text") {
  return {Mvx(), "report", path, "--format", format};
}

void WriteFolder(const Scratch& scratch) {
  scratch.Write("a.json", Sample("crash"));
  for (const char* name : {"b.json", "c.json", "d.json"}) scratch.Write(name, Sample("minimal"));
  for (const char* name : {"e.json", "f.json"}) scratch.Write(name, Sample("leak"));
  scratch.Write("notes.txt", "not a report");
}

void WriteHostile(const Scratch& scratch) {
  scratch.Write(kHostileName + ".json", Replace(Sample("every_string"), "@", kHostileString));
  scratch.Write(kHostileName + "damaged.json", kHostileString);
}

void CheckInOrder(const std::string& text, const Words& parts) {
  INFO(text);
  size_t at = 0;
  for (const std::string& part : parts) {
    INFO(part);
    at = text.find(part, at);
    REQUIRE(at != std::string::npos);
  }
}

bool IsPlainAscii(const std::string& text) {
  for (const char c : text) {
    if (c != '\n' && (c < ' ' || c > '~')) return false;
  }
  return true;
}

TEST_CASE("a report as text shows all that it holds") {
  const Scratch scratch;
  const std::string leak = scratch.Output({Mvx(), "report", DataFile("reports/leak.json")});
  CheckInOrder(leak, {"[data]", "differs at byte 29", "/srv/echo", "2026-03-02", "5be07a31",
                      "address-leak: The bytes", "Leader", "write(4, \"HTTP",
                      "4 (tcp 127.0.0.1:", "Follower", "reply at /src/my server/echo.c:40",
                      "/srv/echo+0x1191", "Input", "ECHO 28 hello", "accept4", "\n  [[policy]]\n"});
  CHECK_THAT(leak, Contains("  0010 leader   0a 0d 0a 68 65 6c 6c 6f  a0 52 1c 3e 07 10 00 00  "
                            "...hello.R.>....\n"
                            "  0010 follower 0a 0d 0a 68 65 6c 6c 6f  a0 52 1c 3e 07 20 00 00  "
                            "...hello.R.>. ..\n" +
                            std::string(56, ' ') + "^^" + std::string(21, ' ') + "^\n"));
  CheckInOrder(scratch.Output(Show(DataFile("reports/crash.json"))),
               {"close(4)", "SIGSEGV (11)", "dispatch at", "rsp", "0x20007ffd3e10",
                "heap-use-after-free\n  READ of size 8", "43 4d 44 00 ff 01"});
}

TEST_CASE("a byte diff finds the difference in long and unequal excerpts") {
  const Scratch scratch;
  const std::string same(1024, '6');
  const auto side = [](const std::string& hex) {
    return R"({"excerpt": {"offset": 4096, "hex": ")" + hex + "\"}}";
  };
  const std::string text = scratch.Output(Show(
      scratch.Write("r.json", ReportWith(R"(, "first_difference": 4608, "leader": )" + side(same) +
                                         R"(, "follower": )" + side(same + "41")))));
  CheckInOrder(text, {"11f0 both", "1200 leader   --", "1200 follower 41", "^^"});
  CHECK_THAT(text, !Contains("1000 both"));
}

TEST_CASE("a report is coloured only on a terminal and without NO_COLOR") {
  Scratch scratch;
  const Words command = Show(DataFile("reports/leak.json"));
  const auto on_terminal = [&] {
    return scratch.Start(command, kTimeLimit, Streams::kTerminal).Wait().out;
  };
  CHECK(IsPlainAscii(scratch.Output(command)));
  CHECK_THAT(on_terminal(), Contains("\x1b["));
  scratch.SetVariables({"NO_COLOR=1"});
  CHECK_THAT(on_terminal(), Contains("Leader") && !Contains("\x1b"));
}

TEST_CASE("sparse reports show in every format, also with a BOM and CRLF") {
  const Scratch scratch;
  for (const std::string& report :
       {ReportWith(""), ReportWith(R"(, "leader": {"backtrace": [{}]}, "new": "\ud83d\ude00")"),
        Sample("minimal")}) {
    const std::string path =
        scratch.Write("r.json", "\xef\xbb\xbf" + Replace(report, "\n", "\r\n"));
    const Json parsed = Json::parse(report);
    for (const std::string& format : kFormats) {
      CHECK_THAT(scratch.Output(Show(path, format)), Contains(parsed.at("signature")));
    }
    CHECK(Json::parse(scratch.Output(Show(path, "json"))) == parsed);
  }
}

TEST_CASE("a folder of reports is grouped by signature, most frequent first") {
  const Scratch scratch;
  CHECK(scratch.Output(Show(".")) == "No reports in .\n");
  CHECK_THAT(scratch.Output(Show(".", "html")), Contains("No reports in ."));
  CHECK(Json::parse(scratch.Output(Show(".", "json"))).at("groups") == Json::array());
  CHECK(Json::parse(scratch.Output(Show(".", "sarif")))["runs"][0]["results"] == Json::array());

  WriteFolder(scratch);
  CheckInOrder(scratch.Output(Show(".")), {"6 reports with 3 signatures", "3      9c1f04e2",
                                           "2      5be07a31", "1      c40d19f6"});
  Json json = Json::parse(scratch.Output(Show(".", "json")));
  CHECK(json["format"] == 1);
  CHECK(json["errors"] == Json::array());
  CHECK(json["groups"].size() == 3);
  Json& second = json["groups"][1];
  CHECK(second["signature"] == "5be07a31");
  CHECK(second["count"] == 2);
  CHECK(second["files"].dump() == R"(["./e.json","./f.json"])");
  CHECK(second["report"] == Json::parse(Sample("leak")));
}

TEST_CASE("SARIF has one result for each signature, in the program's own code") {
  const Scratch scratch;
  WriteFolder(scratch);
  Json sarif = Json::parse(scratch.Output(Show(".", "sarif")));
  CHECK(sarif["version"] == "2.1.0");
  Json& rules = sarif["runs"][0]["tool"]["driver"]["rules"];
  Json& results = sarif["runs"][0]["results"];
  CHECK(rules.size() == 8);
  REQUIRE(results.size() == 3);
  for (Json& result : results) {
    CHECK(rules[result["ruleIndex"].get<size_t>()]["id"] == result["ruleId"]);
  }
  Json& leak = results[1];
  CHECK(leak["occurrenceCount"] == 2);
  CHECK(leak["partialFingerprints"]["mvxSignature/v1"] == "5be07a31");
  CHECK(leak["stacks"].size() == 2);
  CHECK(leak["stacks"][0]["frames"].size() == 4);
  Json& place = leak["locations"][0]["physicalLocation"];
  CHECK(place["artifactLocation"]["uri"] == "file:///src/my%20server/echo.c");
  CHECK(place["region"]["startLine"] == 40);
  CHECK(results[2]["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] ==
        "src/a%3Ab%231.c");
}

TEST_CASE("hostile strings and file names stay text in every format") {
  const std::string format = GENERATE(from_range(kFormats));
  const Scratch scratch;
  WriteHostile(scratch);
  const Outcome outcome = scratch.Run(Show(".", format));
  INFO(outcome);
  CHECK(outcome.status == kFailureStatus);
  CheckOneMvxLine(outcome.err);
  CHECK(IsPlainAscii(outcome.out + outcome.err));
  CHECK_THAT(outcome.out, Contains("\\u202e") && Contains("\\ud800") && Contains("\\xc0"));
  if (format == "html") CHECK_THAT(outcome.out, !Contains("<img") && !Contains("<script"));
  if (format == "json" || format == "sarif") CHECK(Json::accept(outcome.out));
  if (format == "sarif") CHECK_THAT(outcome.out, Contains("[a] (b){{0}}"));
}

TEST_CASE("a damaged report gets one line, and the rest of its folder is shown") {
  const Scratch scratch;
  scratch.Write("good.json", Sample("minimal"));
  const auto check_refused = [&](const std::string& cause) {
    const Outcome alone = scratch.Run(Show("bad.json"));
    CheckRefusal(alone);
    CHECK_THAT(alone.err, Contains("bad.json") && Contains(cause));
    for (const std::string& format : kFormats) {
      const Outcome outcome = scratch.Run(Show(".", format));
      INFO(outcome);
      CHECK(outcome.status == kFailureStatus);
      CheckOneMvxLine(outcome.err);
      CHECK_THAT(outcome.out, Contains("9c1f04e2"));
      if (format != "text") CHECK_THAT(outcome.out, Contains(cause));
    }
    std::filesystem::remove(scratch.work() / "bad.json");
  };
  const std::pair<std::string, std::string> cases[] = {
      {"", "empty"},
      {"\nhello\n", "not JSON: syntax error in line 2"},
      {Sample("leak").substr(0, 200), "ends too early"},
      {ReportWith("") + '\0', "zero byte"},
      {"[]", "not a JSON object"},
      {R"({"format": 1})", "kind is missing"},
      {R"({"format": 2})", "format 2 is newer"},
      {ReportWith(R"(, "history": 3)"), "history is not a list"},
      {ReportWith(R"(, "leader": {"backtrace": [{"file": 1}]})"),
       "leader.backtrace[0].file is not a string"},
      {ReportWith(R"(, "input": {"hex": "4z"})"), "input.hex is not hexadecimal"},
      {ReportWith(R"(, "first_difference": -1)"), "out of range"},
      {ReportWith(R"(, "first_difference": 99999999999999999999)"), "out of range"},
      {ReportWith(R"(, "other": 1e999)"), "out of range"},
      {ReportWith(R"(, "other": )" + std::string(100'000, '[') + std::string(100'000, ']')),
       "nested too deeply"},
      {ReportWith(Replace(std::string(30'000, '@'), "@", R"(, "a": 0)")), "too many keys"},
      {ReportWith(std::string(1 << 20, ' ')), "larger than 1 MiB"},
  };
  for (const auto& [text, cause] : cases) {
    scratch.Write("bad.json", text);
    check_refused(cause);
  }
  REQUIRE(mkfifo((scratch.work() / "bad.json").c_str(), 0644) == 0);
  check_refused("not a regular file");
  CheckRefusal(scratch.Run(Show("missing")));
}

TEST_CASE("in a browser, the page has both sides and nothing that a report put there") {
  if (!std::filesystem::exists("/usr/bin/chromium")) return Skip("chromium is not installed");
  const Scratch scratch;
  WriteFolder(scratch);
  WriteHostile(scratch);
  const std::string page = scratch.Write("page.html", scratch.Run(Show(".", "html")).out);
  // Chromium's own background requests must not leave the machine.
  const std::string dom = scratch.Output(
      {"chromium", "--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking",
       "--host-resolver-rules=MAP * ~NOTFOUND", "--dump-dom", "file://" + page});
  CheckInOrder(
      dom, {"default-src 'none'", "href=\"#r2\"", "<article id=\"r2\"", "<section class=\"leader\"",
            "<mark>10</mark>", "<section class=\"follower\"", "<mark>20</mark>", "</article>"});
  CHECK_THAT(dom, Contains("&lt;img src=x&gt;&lt;script&gt;"));
  for (const char* markup : {"<img", "<script", "<link", "url(", "href=\"http"}) {
    CHECK_THAT(dom, !Contains(markup));
  }
}

}  // namespace
}  // namespace mvx::test
