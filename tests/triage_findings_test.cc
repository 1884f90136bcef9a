// What `mvx triage` finds: one finding for each bug, in the right function, and none without a bug.
#include <fmt/format.h>

#include <catch2/catch.hpp>
#include <map>
#include <random>
#include <set>

#include "tests/harness/checks.h"
#include "tests/harness/files.h"
#include "tests/harness/triage.h"

namespace mvx::test {
namespace {

using Catch::Contains;

const Words kShortLimit = {"--timeout", "0.3"};

struct PlantedBug {
  char letter;
  const char* function;
  const char* bug;
  const char* severity;
};

// The worst comes first.
constexpr PlantedBug kPlanted[] = {{'j', "jump_wild", "control-of-instruction-pointer", "high"},
                                   {'o', "smash_stack", "control-of-instruction-pointer", "high"},
                                   {'w', "write_wild", "wild-write", "high"},
                                   {'c', "leak_code", "code-address-leak", "medium"},
                                   {'h', "leak_heap", "heap-address-leak", "medium"},
                                   {'s', "leak_stack", "stack-address-leak", "medium"},
                                   {'r', "read_wild", "wild-read", "medium"},
                                   {'f', "use_freed", "use-after-free", "medium"},
                                   {'u', "send_uninitialised", "uninitialised-read", "medium"},
                                   {'n', "write_null", "null-access", "low"},
                                   {'a', "fail_check", "abort", "low"},
                                   {'t', "loop_for_ever", "hang", "low"}};

std::chrono::seconds TimeFor(int inputs) { return kTimeLimit + std::chrono::seconds(inputs / 2); }

// The inputs take the letters in turn, and each is named by its letter and its number.
void AddPlantedInputs(const Scratch& scratch, int count, std::string_view letters) {
  std::mt19937 random(1);
  for (int i = 0; i < count; ++i) {
    const char letter = letters[i % letters.size()];
    std::string bytes(1, letter);
    for (size_t left = 2 + random() % 20; left > 0; --left) bytes += static_cast<char>(random());
    AddInput(scratch, fmt::format("{}{}", letter, i / letters.size()), bytes);
  }
}

// Each input names its bug in the program awkward_bugs.
TriageResult TriageAwkward(const Scratch& scratch, const Words& names, const Words& options = {}) {
  for (const std::string& name : names) AddInput(scratch, name, name);
  TriageResult result = Triage(scratch, Concat({kShortLimit, options}), {Program("awkward_bugs")});
  INFO(result);
  REQUIRE(result.outcome.status == kDivergedStatus);
  return result;
}

TEST_CASE("twelve bugs give twelve findings, whose signatures survive other builds") {
  const int count = InputCount("MVX_TRIAGE_PLANTED", 28);
  std::set<std::set<std::string>> signatures_of_builds;
  for (const std::string build : {"O0", "O2", "O0_no_lines", "O2_no_lines", "static", "stripped"}) {
    const Scratch scratch;
    AddPlantedInputs(scratch, count, "jowchsrfunatxy");
    const TriageResult result =
        Triage(scratch, kShortLimit, {Program("planted_" + build), "@@"}, TimeFor(count));
    CAPTURE(build, result);
    CHECK(result.outcome.status == kDivergedStatus);
    CHECK(result.list.at("inputs") == count);
    const Json& findings = result.list.at("findings");
    REQUIRE(findings.size() == std::size(kPlanted));
    std::set<std::string> signatures;
    int with_findings = 0;
    for (size_t rank = 0; const auto& [letter, function, bug, severity] : kPlanted) {
      const Json& finding = result.FindingOf(letter + std::string("0"));
      CHECK(finding.at("bug") == bug);
      CHECK(finding.at("severity") == severity);
      CHECK(findings.at(rank++).at("bug") == bug);
      if (build != "stripped") CHECK(finding.at("function") == function);
      for (const std::string input : finding.at("inputs"))
        CHECK(input.starts_with("corpus/" + std::string(1, letter)));
      with_findings += static_cast<int>(finding.at("inputs").size());
      signatures.insert(finding.at("signature"));
    }
    CHECK(result.list.at("clean") == count - with_findings);
    CHECK(result.list.at("clean") == count / 14 * 2 + std::max(count % 14 - 12, 0));
    if (build != "stripped") signatures_of_builds.insert(signatures);
  }
  CHECK(signatures_of_builds.size() == 1);
}

TEST_CASE("a target without bugs gives no finding") {
  const int count = InputCount("MVX_TRIAGE_PLANTED", 28);
  AsEachUser([&](const Scratch& scratch) {
    AddPlantedInputs(scratch, count, "jowchsrfunatxy");
    const TriageResult result =
        Triage(scratch, {}, {Program("planted_O2"), "@@", "harmless"}, TimeFor(count));
    INFO(result);
    CHECK(result.outcome.status == 0);
    CHECK(result.outcome.err.empty());
    CHECK(result.list.at("clean") == count);
    CHECK(result.list.at("findings").empty());
  });
}

// Root gets a debug register, and on Debian an ordinary user gets page protection.
TEST_CASE("a leak is put down to the function that has made its bytes") {
  const Words names = {"first_through_buffers", "second_through_buffers", "first_through_log",
                       "second_through_log", "leak_after_padding"};
  const auto check = [&](const Scratch& scratch, const Words& options) {
    const TriageResult result = TriageAwkward(scratch, names, options);
    CAPTURE(options, result);
    CHECK(result.list.at("findings").size() == names.size());
    for (const std::string& name : names) {
      CHECK(result.FindingOf(name).at("function") == name);
      CHECK(result.FindingOf(name).at("bug") == "heap-address-leak");
    }
  };
  AsEachUser([&](const Scratch& scratch) { check(scratch, {}); });
  check(Scratch(), {"--layout", "disjoint", "--heap-fill", "off", "--no-rewrite"});
}

TEST_CASE("where debug registers are denied, page protection finds the same function") {
  const Scratch scratch;
  AddPlantedInputs(scratch, 6, "ochsfu");
  // A follower that has executed another program is confined already.
  const TriageResult result = Triage(scratch, {}, {"env", Program("planted_O0"), "@@"});
  INFO(result);
  for (const auto& [letter, function, bug, severity] : kPlanted) {
    if (std::string_view("ochsfu").find(letter) != std::string::npos)
      CHECK(result.FindingOf(letter + std::string("0")).at("function") == function);
  }
}

TEST_CASE("low address bits and the fill of the heap show what the windows alone do not") {
  const std::map<std::string, std::string> bugs = {
      {"low_bits_of_heap", "heap-address-leak"},
      {"low_bits_of_code", "code-address-leak"},
      {"overwrite_low_byte", "address-leak"},
      {"branch_on_uninitialised", "uninitialised-read"},
      {"send_padding", "padding"}};
  const Scratch scratch;
  for (const auto& [name, bug] : bugs) AddInput(scratch, name, name);
  const TriageResult plain =
      Triage(scratch, {"--layout", "disjoint", "--heap-fill", "off"}, {Program("awkward_bugs")});
  CHECK(plain.list.at("clean") == bugs.size());

  const TriageResult result = TriageAwkward(scratch, {"sleep_for_ever"});
  INFO(result);
  for (const auto& [name, bug] : bugs) {
    CHECK(result.FindingOf(name).at("bug") == bug);
    CHECK(result.FindingOf(name).at("function") == name);
  }
  CHECK(result.list.at("findings").back().at("bug") == "padding");
}

TEST_CASE("a program that does not bear low address bits has them left alone") {
  const Words program = GENERATE(Words{Program("hashes_addresses")},
                                 Words{"/usr/bin/python3", "-c", "print(object())"});
  const Scratch scratch;
  for (const char* name : {"a", "b", "c"}) AddInput(scratch, name, name);
  const TriageResult result = Triage(scratch, {}, program);
  INFO(result);
  CHECK(result.outcome.status == 0);
  CHECK(result.list.at("clean") == 3);
  CHECK(Triage(scratch, {"--layout", "scattered"}, program).outcome.status == kDivergedStatus);
}

TEST_CASE("one crash is one finding, however it is reached and whatever handles it") {
  const Words names = {"null_by_one_way", "null_by_another", "null_raised_again",
                       "null_then_exit",  "null_in_child",   "null_in_thread"};
  const Scratch scratch;
  const TriageResult result = TriageAwkward(scratch, names);
  INFO(result);
  REQUIRE(result.list.at("findings").size() == 1);
  const Json& finding = result.list.at("findings").at(0);
  CHECK(finding.at("kind") == "crash");
  CHECK(finding.at("function") == "follow_null");
  CHECK(finding.at("inputs").size() == names.size());
  const Json report = ReportOf(scratch, finding);
  CHECK(report.at("leader").at("signal_name") == "SIGSEGV");
  CHECK(report.at("leader").at("backtrace").at(0).at("function") == "follow_null");
}

TEST_CASE("other crashes and hangs each have their class and their place") {
  const Scratch scratch;
  const TriageResult result = TriageAwkward(
      scratch, {"first_through_die", "second_through_die", "exhaust_stack", "divide_by_zero",
                "sleep_for_ever", "flood_for_ever", "crash_apart", "hash_of_address"});
  INFO(result);
  CHECK(result.list.at("findings").size() == 8);
  CHECK(result.FindingOf("first_through_die").at("bug") == "abort");
  CHECK(result.FindingOf("exhaust_stack").at("bug") == "stack-exhaustion");
  CHECK(result.FindingOf("divide_by_zero").at("bug") == "trap");
  CHECK(result.FindingOf("hash_of_address").at("bug") == "address-leak");
  for (const char* name : {"sleep_for_ever", "flood_for_ever"}) {
    CHECK(result.FindingOf(name).at("kind") == "hang");
    CHECK(result.FindingOf(name).at("function") == name);
  }
  CHECK_THAT(
      ReportOf(scratch, result.FindingOf("crash_apart")).at("message"),
      Contains("different places") && Contains("follow_null") && Contains("follow_other_null"));
  CHECK(result.outcome.out.find("flood\n") == std::string::npos);
}

TEST_CASE("a sanitizer's findings are ranked, in a follower and in the target itself") {
  const bool is_follower = GENERATE(true, false);
  const Scratch scratch;
  AddPlantedInputs(scratch, 3, "fnx");
  const std::string sanitized = Program("planted_asan");
  const TriageResult result = is_follower ? Triage(scratch, {"--follower", sanitized + " @@"},
                                                   {Program("planted_O2"), "@@"})
                                          : Triage(scratch, {}, {sanitized, "@@"});
  CAPTURE(is_follower, result);
  CHECK(result.list.at("clean") == 1);
  CHECK(result.FindingOf("f0").at("bug") == "use-after-free");
  CHECK(result.FindingOf("f0").at("function") == "use_freed");
  CHECK(result.FindingOf("n0").at("bug") == "null-access");
  CHECK(result.FindingOf("n0").at("function") == "write_null");
}

// Every other input is damaged, as a fuzzer's are.
std::string MakeDocument(const std::string& tool, std::mt19937& random) {
  std::string text = tool == "xmllint" ? "<r>"
                     : tool == "jq"    ? "[0"
                                       : "create table t(a, b unique);";
  for (size_t left = random() % 40; left > 0; --left) {
    const size_t number = random() % 1000;
    const std::string word(random() % 30, static_cast<char>('a' + random() % 26));
    text += tool == "xmllint" ? fmt::format("<e{0} a='{1}'>{1}&amp;<!--{0}--></e{0}>", number, word)
            : tool == "jq"
                ? fmt::format(R"(,{{"{1}":[{0}.5,"{1}",null]}})", number, word)
                : fmt::format("insert or replace into t values({}, '{}');", number, word);
  }
  text += tool == "xmllint" ? "</r>" : tool == "jq" ? "]" : "select sum(a), b from t group by b;";
  if (random() % 2 == 0) text[random() % text.size()] = "<>'\"[]{},; \xff"[random() % 12];
  return text;
}

TEST_CASE("harmless inputs for real programs give no finding") {
  const Words program = GENERATE(Words{"xmllint", "--format", "@@"}, Words{"jq", "-S", ".", "@@"},
                                 Words{"sqlite3", ":memory:"});
  const int count = InputCount("MVX_TRIAGE_HARMLESS", 30);
  const Scratch scratch;
  std::mt19937 random(1);
  for (int i = 0; i < count; ++i)
    AddInput(scratch, std::to_string(i), MakeDocument(program[0], random));
  const TriageResult result = Triage(scratch, {}, program, TimeFor(count));
  INFO(result);
  CHECK(result.outcome.status == 0);
  CHECK(result.outcome.err.empty());
  CHECK(result.list.at("clean") == count);
}

}  // namespace
}  // namespace mvx::test
