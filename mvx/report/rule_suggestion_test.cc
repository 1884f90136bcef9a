#include "mvx/report/rule_suggestion.h"

#include <sys/syscall.h>

#include <catch2/catch.hpp>
#include <random>

#include "interpose/syscalls/table.h"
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

std::string suggestion_for(const Finding& finding) { return suggest_rule(finding).text; }

std::vector<protocol::Rule> read_back(const Finding& finding) {
  const std::string text = suggestion_for(finding);
  CAPTURE(text);
  REQUIRE(std::ranges::all_of(text, [](char c) { return c == '\n' || (c >= ' ' && c <= '~'); }));
  return parse_rules(text, "the suggestion").rules;
}

TEST_CASE("a policy is suggested where no substitution will do") {
  CHECK(suggestion_for(data("DB\1", "DB\2", "dump.rdb")) ==
        "[[policy]]\npath = \"dump.rdb\"\naction = \"ignore\"\n");
  Finding finding = data("", "");
  finding.divergence.is_in_mapping = true;
  CHECK(suggestion_for(finding).empty());

  for (const std::string& name :
       {std::string("/a \"b\"\\{c}\n\x7f"), std::string("/\xff/é/😀\xc3"), std::string(200, 'x')}) {
    const protocol::Pattern glob = read_back(data("\1", "\2", name)).at(0).stream.name;
    CHECK(glob.matches_whole(name));
    CHECK_FALSE(glob.matches_whole("/other"));
  }
}

TEST_CASE("the call that is not routine is taken for the extra one") {
  const std::string skip = "[[skip]]\ncall = \"setsockopt\"\nargs = [\"*\", 6, 31]\n";
  const std::string answer = "[[answer]]\ncall = \"pipe2\"\nargs = [\"*\", 2048]\nprivate = true\n";
  CHECK(suggestion_for(calls(kSetOption, kWrite)) == skip);
  CHECK(suggestion_for(calls(kExit, kPipe)) == answer);
  CHECK(suggestion_for(calls(kSetOption, kPipe)) == skip + "\n" + answer);

  Finding probe = calls(kWrite, {SYS_stat, {0x1000, 0x2000}});
  probe.divergence.follower_path = {"/etc/new"};
  CHECK(suggestion_for(probe) ==
        "[[answer]]\ncall = \"stat\"\nargs = [\"/etc/new\"]\nresult = \"ENOENT\"\n");
  probe.divergence.roles_swapped = true;
  CHECK(suggestion_for(probe) == "[[skip]]\ncall = \"stat\"\nargs = [\"/etc/new\"]\n");
}

TEST_CASE("the same call with other arguments gets a pair") {
  const SuggestedRule rule = suggest_rule(calls(kPipe, {SYS_pipe2, {0x1000, 0}}));
  CHECK(rule.text == "[[pair]]\ncall = \"pipe2\"\nleader = [\"*\", 2048]\nfollower = [\"*\", 0]\n");
  CHECK(rule.is_harmless);
  CHECK_FALSE(suggest_rule(calls({SYS_unlink, {0x1000}}, kWrite)).is_harmless);
}

TEST_CASE("a suggested substitution is for the first build as the leader") {
  Finding finding = data("new", "old");
  finding.divergence.roles_swapped = true;
  CHECK(suggestion_for(finding) == "[[substitute]]\nleader = \"old\"\nfollower = \"new\"\n");
}

TEST_CASE("no rule is suggested for what none can cover") {
  const Entry rdtsc{static_cast<std::uint64_t>(protocol::Pseudo::kRdtsc), {}};
  CHECK(suggestion_for(calls(kExit, {SYS_exit_group, {2}})).empty());
  CHECK(suggestion_for(calls({SYS_clone, {}}, {SYS_epoll_wait, {}})).empty());
  CHECK(suggestion_for(calls(rdtsc, {SYS_execve, {}})).empty());
  CHECK(suggestion_for(calls(kWrite, {SYS_write, {6}})).empty());

  Finding finding = calls(kSetOption, kPipe);
  finding.divergence.kind = DivergenceKind::kCrash;
  CHECK(suggestion_for(finding).empty());
  finding = data("a", "b");
  finding.divergence.follows_rules = false;
  CHECK(suggestion_for(finding).empty());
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
