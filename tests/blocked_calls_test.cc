// A call that is blocked during a promotion goes on with the rest of its timeout and of its buffer.
#include <algorithm>
#include <catch2/catch.hpp>
#include <chrono>
#include <filesystem>
#include <iterator>
#include <map>
#include <set>
#include <sstream>
#include <string>
#include <vector>

#include "interpose/syscalls/table.h"
#include "tests/harness/checks.h"
#include "tests/harness/descendants.h"
#include "tests/harness/files.h"
#include "tests/harness/promotion.h"

namespace mvx::test {
namespace {

namespace syscalls = interpose::syscalls;

using Lines = std::multiset<std::string>;

// They use programs/support/blocking.h.
const Words kPrograms = {"blocks_in_waits", "blocks_in_transfers"};

// The programs call a timeout late if it takes this long.
constexpr std::chrono::seconds kLate{9};

// Rows with the trait kWaits that have no scenario, and why.
const std::map<std::string, std::string> kCannotBeBlocked = {
    {"fdatasync", "only a device decides how long it takes"},
    {"fsync", "only a device decides how long it takes"},
    {"sync", "only a device decides how long it takes"},
    {"sync_file_range", "only a device decides how long it takes"},
    {"syncfs", "only a device decides how long it takes"},
    {"sched_yield", "it waits for nothing but a processor"},
    {"SYSLOG_ACTION_READ", "it would take messages from the machine's own log"},
};

// Rows that can block, although waiting is not their purpose.
const Words kBlockWithoutTrait = {
    "accept",   "accept4",  "connect",  "creat",  "mq_timedsend", "msgsnd",   "open",     "openat",
    "openat2",  "preadv2",  "pwritev2", "read",   "readv",        "recvfrom", "recvmmsg", "recvmsg",
    "sendfile", "sendmmsg", "sendmsg",  "sendto", "splice",       "tee",      "write",    "writev"};

Lines LinesOf(const std::string& text) {
  Lines lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) lines.insert(line);
  return lines;
}

std::string OnlyIn(const Lines& these, const Lines& those) {
  std::ostringstream text;
  std::ranges::set_difference(these, those, std::ostream_iterator<std::string>(text, "\n"));
  return text.str();
}

void CheckSameLines(const RunResult& result, const Lines& native) {
  const Lines lines = LinesOf(result.outcome.out);
  INFO("only natively:\n" << OnlyIn(native, lines) << "only under mvx:\n" << OnlyIn(lines, native));
  const bool are_same = lines == native;
  CHECK(are_same);
}

// A child whose call does not block ends, and then this fails.
void AwaitAllBlocked(Process& parent) {
  for (const Child& child : ChildrenOf(parent.pid())) {
    AwaitAsleep(parent, {child.pid});
    REQUIRE(StateOf(child.pid) != 'Z');
  }
}

// What a program says natively. Each is run only once, because its timeouts take their time.
const Lines& NativeLines(const std::string& name, const std::string& ending, User user) {
  static std::map<std::string, Lines> known;
  const std::string key = name + " " + ending;
  if (known.contains(key)) return known.at(key);
  const Scratch scratch(user);
  Process process = scratch.Start({Program(name), ending});
  process.ReadUntil("ready\n");
  if (ending == "wake") AwaitAllBlocked(process);
  process.Send("\n");
  const Outcome native = process.Wait();
  INFO("natively: " << native);
  REQUIRE(native.status == 0);
  REQUIRE(native.err.empty());
  REQUIRE_THAT(native.out, !Catch::Contains(", early") && !Catch::Contains(", late"));
  return known[key] = LinesOf(native.out);
}

// Rehearses the promotion of the follower, or carries it out. Returns whether that worked.
bool Disturb(const Scratch& scratch, bool rehearse, size_t& leader) {
  const Words options = rehearse ? Words{"--check"} : Words{};
  const Outcome outcome =
      scratch.Run(Concat({{Mvx(), "promote"}, options, {std::to_string(1 - leader)}}));
  INFO(outcome);
  CHECK(outcome.status == 0);
  if (outcome.status == 0 && !rehearse) leader = 1 - leader;
  return outcome.status == 0;
}

TEST_CASE("every call that can block has a scenario") {
  const Scratch scratch;
  std::set<std::string> covered;
  for (const std::string& name : kPrograms) {
    for (const std::string& scenario : LinesOf(scratch.Output({Program(name), "list"}))) {
      covered.insert(scenario.substr(0, scenario.find('/')));
    }
  }

  std::set<std::string> blocking(kBlockWithoutTrait.begin(), kBlockWithoutTrait.end());
  for (const std::string& name : kBlockWithoutTrait) {
    CAPTURE(name);
    CHECK(syscalls::find_syscall_named(name) != nullptr);
  }
  for (const syscalls::Syscall& row : syscalls::all_syscalls()) {
    if (row.description.has(syscalls::kWaits)) blocking.insert(row.name);
  }
  for (const syscalls::Operation& row : syscalls::all_operations()) {
    if (row.description.has(syscalls::kWaits)) blocking.insert(row.name);
  }
  for (const auto& [name, reason] : kCannotBeBlocked) {
    CAPTURE(name, reason);
    CHECK(blocking.erase(name) == 1);
  }
  CHECK(covered == blocking);
}

TEST_CASE("a blocked call gives its native result after promotions") {
  const std::string name = GENERATE(from_range(kPrograms));
  const bool rehearse = GENERATE(true, false);
  for (const Mode mode : OneModePerUser()) {
    CAPTURE(name, rehearse, mode);
    const Lines& native = NativeLines(name, "wake", mode.user);
    const Scratch scratch(mode.user);
    MvxRun run(scratch, Options(mode, kPromotableCopy), {Program(name), "wake"});
    run.process().ReadUntil("ready\n");
    size_t leader = 0;
    for (int round = 0; round < 3; ++round) {
      AwaitAsleep(run.process(), LeadersPids(run.Status()));
      if (!Disturb(scratch, rehearse, leader)) break;
    }
    run.process().Send("\n");
    const RunResult result = run.Wait();
    CheckSameLines(result, native);
    CheckAllAgreed(result);
  }
}

TEST_CASE("promotions do not start a call's timeout again") {
  const std::string name = GENERATE(from_range(kPrograms));
  const bool rehearse = GENERATE(true, false);
  for (const Mode mode : OneModePerUser()) {
    CAPTURE(name, rehearse, mode);
    const Lines& native = NativeLines(name, "timeout", mode.user);
    const Scratch scratch(mode.user);
    MvxRun run(scratch, Options(mode, kPromotableCopy), {Program(name), "timeout"});
    run.process().ReadUntil("ready\n");

    // A timeout that starts again cannot run out while this goes on, and is late afterwards.
    const auto end = std::chrono::steady_clock::now() + kLate;
    size_t leader = 0;
    while (Disturb(scratch, rehearse, leader)) {
      if (exists(scratch.work() / "timed-out") || std::chrono::steady_clock::now() > end) break;
    }
    run.process().Send("\n");
    const RunResult result = run.Wait();
    CheckSameLines(result, native);
    CheckAllAgreed(result);
  }
}

}  // namespace
}  // namespace mvx::test
