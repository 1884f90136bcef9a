#include "mvx/rules/rules_file.h"

#include <sys/mman.h>
#include <sys/syscall.h>

#include <catch2/catch.hpp>

#include "mvx/base/descriptor.h"
#include "mvx/base/error.h"

namespace mvx {
namespace {

using Catch::Contains;
using protocol::Rule;
using Wanted = protocol::CallMatch::Argument::Kind;

RulesFile parse(std::string_view text) {
  const Descriptor file(memfd_create("rules", 0));
  REQUIRE(write(file.get(), text.data(), text.size()) == std::ssize(text));
  return read_rules("/proc/self/fd/" + std::to_string(file.get()));
}

protocol::CallMatch skip(const std::string& call, const std::string& arguments = "") {
  return parse("[[skip]]\ncall = '" + call + "'\nargs = [" + arguments + "]").rules.at(0).call;
}

std::string arguments_of(const protocol::CallMatch& call) {
  std::string text;
  for (const auto& [kind, number] : call.arguments) {
    text += kind == Wanted::kAny ? "*" : kind == Wanted::kPath ? "path" : std::to_string(number);
    text += ' ';
  }
  return text.substr(0, text.find_last_not_of("* ") + 1);
}

std::string repeat(std::string_view text, std::size_t times) {
  std::string all;
  while (times-- > 0) all += text;
  return all;
}

TEST_CASE("rules of all kinds keep the order of the file") {
  const auto [rules, names] = parse(R"(format = 1
[[substitute]]
mask = ["id:{text}", "${digits}"]
peer = "10.*"
[[skip]]
name = "no kernel TLS"
call = "setsockopt"
args = ["*", 6, 31]
result = "ENOENT"
[[policy]]
path = "*.rdb"
action = "private"
warn = false
[[answer]]
call = "pipe"
private = true
[[phase]]
until = "accept"
[[substitute]]
leader = ""
follower = "new\n"
descriptor = 2
)");
  CHECK(names == std::vector<std::string>{"substitute at line 2", "no kernel TLS",
                                          "policy at line 10", "answer at line 14",
                                          "phase at line 17", "substitute at line 19"});
  REQUIRE(rules.size() == 7);
  CHECK(rules[0].stream.name.matches_whole("10.0.0.1:80"));
  CHECK(rules[0].warns);
  CHECK(rules[1].counter == 0);
  CHECK(rules[1].followers.matches_whole("$12"));
  CHECK(rules[2].counter == 1);
  CHECK(arguments_of(rules[2].call) == "* 6 31");
  CHECK(rules[2].result == -ENOENT);
  CHECK(rules[3].policy == protocol::Policy::kPrivate);
  CHECK_FALSE(rules[3].warns);
  CHECK(rules[4].kind == Rule::Kind::kAnswer);
  CHECK_FALSE(rules[4].has_result);
  CHECK(rules[5].call.number == SYS_accept4);
  CHECK(rules[5].from.number == protocol::CallMatch::kNoCall);
  CHECK(rules[6].leaders.size == 0);
  CHECK(rules[6].stream.descriptor == 2);
  CHECK(parse("").rules.empty());
}

TEST_CASE("a rule's call is stored in its general form") {
  CHECK(skip("open").number == SYS_openat);
  CHECK(arguments_of(skip("open", "'/etc/*', 0")) == "-100 path 0");
  CHECK(arguments_of(skip("rmdir")) == "-100 * 512");
  CHECK(arguments_of(skip("unlink")) == "-100 * 0");
  CHECK(arguments_of(skip("fstat", "3")) == "3 * * 4096");
  CHECK(arguments_of(skip("accept")).empty());
  CHECK(arguments_of(skip("kill", "0xffffffff")) == "-1");

  const protocol::CallMatch rename = skip("rename", "'*', '*.rdb'");
  CHECK(arguments_of(rename) == "-100 path -100 path 0");
  CHECK(rename.paths[0].matches_whole("temp"));
  CHECK(rename.paths[1].matches_whole("dump.rdb"));
}

TEST_CASE("line ends, a BOM and letter case do not change rules") {
  const auto [rules, names] = parse(
      "\xef\xbb\xbf"
      "Format = 1\r\n\r\n[[SKIP]]\r\nCall = 'Access'\r\nRESULT = 'enoent'\r\n"
      "[[Policy]]\r\nPath = 'A'\r\naction = 'IGNORE'\r\n[[skip]]\r\ncall = 'sync'");
  REQUIRE(rules.size() == 3);
  CHECK(names[0] == "skip at line 3");
  CHECK(rules[0].call.number == SYS_faccessat);
  CHECK(rules[0].result == -ENOENT);
  CHECK(rules[1].policy == protocol::Policy::kIgnore);
  CHECK_FALSE(rules[1].stream.name.matches_whole("a"));
}

TEST_CASE("any letter can begin a continued line of a string") {
  for (const std::string letter : {"é", "Ж", "ア"}) {
    const RulesFile file =
        parse("[[skip]]\ncall = 'sync'\nname = \"\"\"a\\\n  " + letter + R"(""")");
    CHECK(file.names.at(0) == "a" + letter);
  }
}

TEST_CASE("a mistake in a rules file is named with its line") {
  const std::pair<std::string, std::string> kCases[] = {
      {"\n[[skip]\n", ":2: "},
      {"[=]", ":1: "},
      {"\né = 1", ":2: "},
      {"n\xef\xb6\xbf = 1", ":1: "},
      {"new = 1\nformat = 2", ":2: format 2 is too new"},
      {"\n[[skips]]", ":2: unknown table or key \"skips\""},
      {"[skip]\ncall = 'read'", ":1: write [[skip]]"},
      {"[[skip]]", ":1: [[skip]] needs \"call\""},
      {"[[skip]]\ncal = 'read'", ":2: unknown key \"cal\""},
      {"[[skip]]\ncall = 'read'\nCALL = 'write'", ":3: \"call\" is given twice"},
      {"[[skip]]\ncall = 1", ":2: \"call\" must be a string"},
      {"[[skip]]\ncall = \"\\u001b\"", R"(:2: unknown system call "\x1b")"},
      {"[[skip]]\ncall = 'read'\nresult = 'EH'", ":3: unknown errno name"},
      {"[[skip]]\ncall = 'read'\nresult = 1.0", ":3: \"result\" must be"},
      {"[[skip]]\ncall = 'close'\nargs = [1,\n2]", ":4: too many args"},
      {"[[skip]]\ncall = 'close'\nargs = ['1']", ":3: argument 1 of close must be an integer"},
      {"[[skip]]\ncall = 'close'\nargs = [0x100000000]", ":3: argument 1 of close must fit"},
      {"[[skip]]\ncall = 'open'\nargs = [1]", ":3: argument 1 of open is a path"},
      {"[[skip]]\ncall = 'write'\nargs = [1, 'a']", ":3: argument 2 of write is neither"},
      {"[[answer]]\ncall = 'pipe'\nprivate = false", ":1: [[answer]] needs"},
      {"[[answer]]\ncall = 'pipe'\nprivate = true\nresult = 0", ":4: \"private\" and \"result\""},
      {"[[answer]]\ncall = 'unlink'\nprivate = true", ":3: unlink makes no private object"},
      {"[[substitute]]\nleader = 'a'", ":1: [[substitute]] needs"},
      {"[[substitute]]\nleader = ''\nfollower = ''", ":3: only one of"},
      {"[[substitute]]\nmask = 'a'\nleader = 'a'", ":3: \"mask\" and \"leader\""},
      {"[[substitute]]\nmask = []", ":2: \"mask\" is empty"},
      {"[[substitute]]\nmask = '{text}'", "[[policy]]"},
      {"[[substitute]]\nmask = 'a{any}'", "[[policy]]"},
      {"[[substitute]]\nmask = 'a{any}{text}'", "[[policy]]"},
      {"[[substitute]]\nmask = '{-1}'", ":2: \"{-1}\" is not"},
      {"[[substitute]]\nmask = 'a{'", "write {{ for a brace"},
      {"[[substitute]]\nmask = '" + repeat("a", 256) + "'", ":2: the pattern is longer than 255"},
      {"[[policy]]\naction = 'ignore'", ":1: [[policy]] needs \"path\""},
      {"[[policy]]\npath = 'a'\npeer = 'b'", ":3: \"path\" and \"peer\""},
      {"[[policy]]\ndescriptor = -1", ":2: -1 cannot be a descriptor"},
      {"[[policy]]\npath = 'a'\naction = 'drop'", ":3: unknown action"},
      {"[[policy]]\npeer = 'a'\naction = 'private'", ":3: only a \"path\""},
      {repeat("[[phase]]\nuntil = 'read'\nname = 'a'\n", 2), ":6: another rule has the name"},
      {repeat("[[phase]]\nuntil = 'read'\n", 129), ":257: more than 128 rules"},
      {"[[substitute]]\nmask = [" + repeat("'a',", 129) + "]", ":1: more than 128 rules"},
      {"\n" + repeat("a.", 100000) + "a = 1", ":2: the line is longer"},
      {"\xff\xfe[", ":1: the file is in UTF-16"},
  };
  for (const auto& [text, message] : kCases) CHECK_THROWS_WITH(parse(text), Contains(message));
}

TEST_CASE("what is not a rules file is refused") {
  CHECK_THROWS_WITH(read_rules("/"), "/: Is a directory");
  CHECK_THROWS_WITH(read_rules("/dev/zero"), "/dev/zero: the file is larger than 1 MiB");
  CHECK_THROWS_AS(read_rules("/no/such/file"), Error);
}

}  // namespace
}  // namespace mvx
