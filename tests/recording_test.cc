// A recording is private and bounded, and replays as far as it is whole.
#include "tests/harness/recording.h"

#include <fmt/core.h>

#include <catch2/catch.hpp>
#include <csignal>
#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "tests/harness/checks.h"
#include "tests/harness/descendants.h"
#include "tests/harness/files.h"
#include "tests/harness/text.h"

namespace mvx::test {
namespace {

namespace fs = std::filesystem;

using Catch::Contains;
using Catch::StartsWith;

constexpr std::string_view kMagic = "MVXREC\r\n";
constexpr uintmax_t kMebibyte = 1 << 20;

// The program bulky_lines then fills 12 MiB of a recording.
constexpr int kBulkyLines = 3072;
constexpr int kBulkyStatus = 7;

Words Bulky() { return {Program("bulky_lines"), std::to_string(kBulkyLines)}; }

// A replay of Bulky printed only some of its first lines, and one line that says why. Returns how
// many bytes it printed.
size_t CheckPartial(const RunResult& replay, int status) {
  INFO(replay);
  CHECK(replay.outcome.status == status);
  CheckOneMvxLine(replay.outcome.err);
  CHECK(replay.reports.empty());
  const bool printed_first_lines = NumbersUpTo(kBulkyLines).starts_with(replay.outcome.out);
  CHECK(printed_first_lines);
  CHECK(AwaitDescendants());
  return replay.outcome.out.size();
}

// Bulky ran to its end, although its recording did not.
void CheckCarriedOn(const RunResult& result) {
  INFO(result);
  CHECK(result.outcome.status == kBulkyStatus);
  const bool printed_everything = result.outcome.out == NumbersUpTo(kBulkyLines);
  CHECK(printed_everything);
  CheckOneMvxLine(result.outcome.err);
  CHECK_THAT(result.outcome.err, StartsWith("mvx: recording stopped: "));
}

TEST_CASE("a recording is private, and starts with its format's version") {
  const bool existed = GENERATE(false, true);
  CAPTURE(existed);
  const Scratch scratch;
  if (existed) scratch.Write(kRecording, std::string(4 * kMebibyte, 'x'), 0666);
  const RunResult original = Record(scratch, {"echo", "hello"});
  const fs::path file = scratch.work() / kRecording;
  CHECK(fs::status(file).permissions() == fs::perms{0600});
  CHECK(ReadFile(file).substr(0, 12) == std::string(kMagic) + std::string("\2\0\0\0", 4));
  CheckReplays(scratch, original);
}

TEST_CASE("bad options for a recording are refused") {
  const Words options = GENERATE(values<Words>({
      {"--record", "missing/run.mvx"},
      {"--record", kRecording, "--record-limit", "many"},
      {"--record", kRecording, "--record-limit", "10X"},
      {"--record", kRecording, "--record-limit", "4095"},
      {"--record", kRecording, "--record-limit", "99999999999999G"},
  }));
  CheckRefusal(RunUnderMvx(Scratch(), options, {"echo", "ran"}).outcome);
}

TEST_CASE("at its limit a recording stops, and what was written replays") {
  // The smallest is reached while the libraries are saved.
  const auto [option, limit] = GENERATE(table<std::string, uintmax_t>(
      {{"500K", 500 << 10}, {"6000k", 6000 << 10}, {"8m", 8 * kMebibyte}}));
  CAPTURE(option);
  const Scratch scratch;
  CheckCarriedOn(RunUnderMvx(scratch, Concat({kRecordAlone, {"--record-limit", option}}), Bulky()));
  CHECK(fs::file_size(scratch.work() / kRecording) <= limit);

  const RunResult replay = Replay(scratch);
  CHECK((CheckPartial(replay, 0) > 0) == (limit > kMebibyte));
  CHECK_THAT(replay.outcome.err, Contains("limit"));
}

TEST_CASE("a recording below its limit is whole") {
  const Scratch scratch;
  const RunResult original = Record(scratch, Bulky(), kBulkyStatus, {"--record-limit", "2G"});
  CHECK(original.outcome.err.empty());
  CheckReplays(scratch, original);
}

TEST_CASE("the program and its follower carry on when the disk is full") {
  const RunResult result = RunUnderMvx(Scratch(), {"--record", "/dev/full"}, Bulky());
  CheckCarriedOn(result);
  CheckFollowersKeptUp(result);
}

TEST_CASE("a file that many processes read or execute is recorded once") {
  const std::string command = GENERATE("cksum data", "./shell -c 'echo ran'");
  const Scratch scratch;
  scratch.Output({"sh", "-ec", "head -c 1M /dev/urandom > data; cp /bin/bash shell"});
  const auto record = [&](int times) {
    const std::string script = fmt::format("for i in $(seq {}); do {}; done", times, command);
    CheckReplays(scratch, Record(scratch, {"sh", "-c", script}));
    return fs::file_size(scratch.work() / kRecording);
  };
  const uintmax_t once = record(1);
  CHECK(record(20) < once + kMebibyte / 2);
}

TEST_CASE("a recording that is cut replays up to its last whole block") {
  const Scratch scratch;
  Record(scratch, Bulky(), kBulkyStatus);
  const fs::path file = scratch.work() / kRecording;
  const uintmax_t size = fs::file_size(file);

  std::vector<size_t> printed;
  for (const uintmax_t length :
       std::vector<uintmax_t>{size - 1, size * 3 / 4, size / 2, 300000, 100, 13, 12, 11, 8, 3, 0}) {
    CAPTURE(length);
    fs::resize_file(file, length);
    printed.push_back(CheckPartial(Replay(scratch), kFailureStatus));
  }
  CHECK(printed[0] > printed[1]);
  CHECK(printed[1] > printed[2]);
  CHECK(printed[2] > 0);
}

TEST_CASE("a recording that is damaged replays up to the damage") {
  const Scratch scratch;
  Record(scratch, Bulky(), kBulkyStatus);
  std::string bytes = ReadFile(scratch.work() / kRecording);
  // Among the random bytes, where only a checksum can tell.
  bytes[bytes.size() / 2] ^= 1;
  scratch.Write(kRecording, bytes);
  const size_t printed = CheckPartial(Replay(scratch), kFailureStatus);
  CHECK(printed > 0);
  CHECK(printed < NumbersUpTo(kBulkyLines).size());
}

TEST_CASE("the recording of a killed mvx replays up to its last whole block") {
  const Scratch scratch;
  MvxRun run(scratch, kRecordAlone, Bulky());
  run.process().ReadUntil(fmt::format("\n{}\n", kBulkyLines));
  run.process().WaitUntil("most of the recording", [&] {
    return fs::file_size(scratch.work() / kRecording) > 8 * kMebibyte;
  });
  run.process().Signal(SIGKILL);
  REQUIRE(run.process().Wait().status == 128 + SIGKILL);
  REQUIRE(AwaitDescendants());
  CHECK(CheckPartial(Replay(scratch), kFailureStatus) > 0);
}

TEST_CASE("a newer format is refused by its version") {
  const Scratch scratch;
  Record(scratch, {"echo", "hello"});
  std::string bytes = ReadFile(scratch.work() / kRecording);
  bytes[kMagic.size()] = 42;
  scratch.Write(kRecording, bytes);
  const Outcome outcome = Replay(scratch).outcome;
  CheckRefusal(outcome);
  CHECK_THAT(outcome.err, Contains("42"));
}

TEST_CASE("what is no recording is refused") {
  const Scratch scratch;
  const std::string text = scratch.Write("text", std::string(1000, 'x'));
  for (const std::string& file : Words{text, "missing", ".", "/dev/null"}) {
    CheckRefusal(Replay(scratch, {}, file).outcome);
  }
}

}  // namespace
}  // namespace mvx::test
