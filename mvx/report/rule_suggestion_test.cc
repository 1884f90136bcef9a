#include "mvx/report/rule_suggestion.h"

#include <sys/mman.h>
#include <sys/syscall.h>

#include <catch2/catch.hpp>
#include <random>

#include "interpose/syscalls/table.h"
#include "mvx/base/descriptor.h"
#include "mvx/rules/rules_file.h"

namespace mvx {
namespace {

using protocol::DivergenceKind;
using protocol::Entry;

constexpr Entry kWrite{SYS_write, {5, 0x1000, 20}};
constexpr Entry kSetOption{SYS_setsockopt, {5, 6, 31, 0x1000, 4}};
constexpr Entry kPipe{SYS_pipe2, {0x1000, 2048}};
constexpr Entry kExit{SYS_exit_group, {1}};

Finding calls(const Entry& leader, const Entry& follower) {
  Finding finding;
  finding.divergence.follows_rules = true;
  finding.divergence.leader = leader;
  finding.divergence.follower = follower;
  return finding;
}

Finding data(std::string_view leaders, std::string_view followers, std::string_view stream = "") {
  Finding finding = calls(kWrite, kWrite);
  protocol::Divergence& divergence = finding.divergence;
  divergence.kind = DivergenceKind::kData;
  divergence.has_excerpts = true;
  divergence.excerpt_offset = 1000;
  divergence.first_difference =
      1000 + (std::ranges::mismatch(leaders, followers).in1 - leaders.begin());
  divergence.leader_bytes.size = leaders.size();
  divergence.follower_bytes.size = followers.size();
  std::ranges::copy(leaders, divergence.leader_bytes.bytes.begin());
  std::ranges::copy(followers, divergence.follower_bytes.bytes.begin());
  stream.copy(divergence.stream_name.data(), divergence.stream_name.size() - 1);
  return finding;
}

std::vector<protocol::Rule> read_back(const Finding& finding) {
  const std::string text = suggest_rule(finding);
  CAPTURE(text);
  REQUIRE(std::ranges::all_of(text, [](char c) { return c == '\n' || (c >= ' ' && c <= '~'); }));
  const Descriptor file(memfd_create("rules", 0));
  REQUIRE(write(file.get(), text.data(), text.size()) == std::ssize(text));
  return read_rules("/proc/self/fd/" + std::to_string(file.get())).rules;
}

TEST_CASE("a suggested substitution ends where the data agree again") {
  CHECK(suggest_rule(data("OK\r\nServer: nginx/1.29.7\r\nDate: Mon",
                          "OK\r\nServer: nginx/1.30.0\r\nDate: Mon")) ==
        "[[substitute]]\nleader = \"er: nginx/1.29.7\"\nfollower = \"er: nginx/1.30.0\"\n");
  CHECK(suggest_rule(data("a\nDate: Monday", "a\nNew: 1\nDate: Monday")) ==
        "[[substitute]]\nleader = \"a\\nD\"\nfollower = \"a\\nNew: 1\\nD\"\n");
  CHECK(suggest_rule(data("v=one\nabc", "v=three\nxyz")) ==
        "[[substitute]]\nleader = \"v=one\"\nfollower = \"v=three\"\n");
}

TEST_CASE("a suggested substitution of any bytes reads back as those bytes") {
  const std::string special = "\"'\\{}*\r\n\t{any}";
  for (int byte = 0; byte < 256; ++byte) {
    const std::string leaders = "a" + special + static_cast<char>(byte) + "1 the same";
    const std::string followers = std::string("b") + static_cast<char>(byte) + "2 the same";
    const protocol::Rule rule = read_back(data(leaders, followers)).at(0);
    CHECK(rule.leaders.matches_whole(leaders.substr(0, special.size() + 3)));
    CHECK(rule.followers.matches_whole(followers.substr(0, 3)));
    CHECK(rule.leaders.size == special.size() + 3);
  }
}

TEST_CASE("a policy is suggested where no substitution will do") {
  CHECK(suggest_rule(data("DB\1", "DB\2", "dump.rdb")) ==
        "[[policy]]\npath = \"dump.rdb\"\naction = \"ignore\"\n");
  CHECK(suggest_rule(data("ab", "abc")) == "[[policy]]\ndescriptor = 5\naction = \"ignore\"\n");
  Finding finding = data("abc", "ab", "[::1]:80");
  finding.divergence.stream_is_peer = true;
  CHECK(suggest_rule(finding) == "[[policy]]\npeer = \"[::1]:80\"\naction = \"ignore\"\n");

  for (const std::string& name :
       {std::string("/a \"b\"\\{c}\n\x7f"), std::string("/\xff/é/😀\xc3"), std::string(200, 'x')}) {
    const protocol::Pattern glob = read_back(data("a", "ab", name)).at(0).stream.name;
    CHECK(glob.matches_whole(name));
    CHECK_FALSE(glob.matches_whole("/other"));
  }
}

TEST_CASE("the call that is not routine is taken for the extra one") {
  const std::string skip = "[[skip]]\ncall = \"setsockopt\"\nargs = [\"*\", 6, 31]\n";
  const std::string answer = "[[answer]]\ncall = \"pipe2\"\nargs = [\"*\", 2048]\nprivate = true\n";
  CHECK(suggest_rule(calls(kSetOption, kWrite)) == skip);
  CHECK(suggest_rule(calls(kExit, kPipe)) == answer);
  CHECK(suggest_rule(calls(kSetOption, kPipe)) == skip + "\n" + answer);

  Finding probe = calls(kWrite, {SYS_stat, {0x1000, 0x2000}});
  probe.divergence.follower_path = {"/etc/new"};
  CHECK(suggest_rule(probe) ==
        "[[answer]]\ncall = \"stat\"\nargs = [\"/etc/new\"]\nresult = \"ENOENT\"\n");
  probe.divergence.roles_swapped = true;
  CHECK(suggest_rule(probe) == "[[skip]]\ncall = \"stat\"\nargs = [\"/etc/new\"]\n");
}

TEST_CASE("a suggested substitution is for the first build as the leader") {
  Finding finding = data("new", "old");
  finding.divergence.roles_swapped = true;
  CHECK(suggest_rule(finding) == "[[substitute]]\nleader = \"old\"\nfollower = \"new\"\n");
}

TEST_CASE("no rule is suggested for what none can cover") {
  const Entry rdtsc{static_cast<std::uint64_t>(protocol::Pseudo::kRdtsc), {}};
  CHECK(suggest_rule(calls(kExit, {SYS_exit_group, {2}})).empty());
  CHECK(suggest_rule(calls({SYS_clone, {}}, {SYS_epoll_wait, {}})).empty());
  CHECK(suggest_rule(calls(rdtsc, {SYS_execve, {}})).empty());
  CHECK(suggest_rule(calls(kWrite, {SYS_write, {6}})).empty());

  Finding finding = calls(kSetOption, kPipe);
  finding.divergence.kind = DivergenceKind::kCrash;
  CHECK(suggest_rule(finding).empty());
  finding = data("a", "b");
  finding.divergence.follows_rules = false;
  CHECK(suggest_rule(finding).empty());
}

TEST_CASE("the suggestion for every call reads back") {
  std::mt19937_64 random(Catch::rngSeed());
  for (const auto& call : interpose::syscalls::all_syscalls()) {
    Entry entry{call.number, {}};
    std::ranges::generate(entry.arguments, std::ref(random));
    Finding finding = calls(entry, entry);
    finding.divergence.leader_path = {"/a"};
    CAPTURE(call.name);
    CHECK_NOTHROW(read_back(finding));
  }
}

}  // namespace
}  // namespace mvx
