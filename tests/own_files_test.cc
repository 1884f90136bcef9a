// The files that mvx writes itself destroy nothing, and mvx ends as its program does.
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <catch2/catch.hpp>
#include <csignal>
#include <filesystem>
#include <functional>
#include <map>
#include <string>

#include "tests/harness/checks.h"
#include "tests/harness/descendants.h"
#include "tests/harness/recording.h"
#include "tests/harness/text.h"
#include "tests/harness/wrapped_run.h"

namespace mvx::test {
namespace {

namespace fs = std::filesystem;

using Catch::Contains;
using Catch::StartsWith;

// In `script`, `mvx` is the binary under test.
Outcome RunScript(const Scratch& scratch, const std::string& script, const Words& wrapper = {}) {
  const std::string function = R"(mvx() { "$0" "$@"; }; )";
  return scratch.Run(Concat({wrapper, {"sh", "-e", "-c", function + script, Mvx()}}));
}

std::string ScriptOutput(const Scratch& scratch, const std::string& script) {
  const Outcome outcome = RunScript(scratch, script);
  INFO(outcome);
  REQUIRE(outcome.status == 0);
  CHECK(outcome.err.empty());
  return outcome.out;
}

// A line for each file in the working folder, which changes if the file does.
Words Snapshot(const Scratch& scratch) {
  Words lines;
  for (const fs::path& path : fs::recursive_directory_iterator(scratch.work())) {
    struct stat status{};
    REQUIRE(lstat(path.c_str(), &status) == 0);
    if (S_ISDIR(status.st_mode)) continue;
    const std::string contents = S_ISREG(status.st_mode) ? ReadFile(path) : "";
    lines.push_back(fmt::format("{}: inode {}, mode {:o}, time {}.{}, hash {:x}\n",
                                path.filename().native(), status.st_ino, status.st_mode,
                                status.st_mtim.tv_sec, status.st_mtim.tv_nsec,
                                std::hash<std::string>()(contents)));
  }
  std::ranges::sort(lines);
  return lines;
}

// The other files whose paths start with this one's. Up to nine sort by their age.
Words FilesBeside(const fs::path& file) {
  Words paths;
  for (const fs::path& path : fs::directory_iterator(file.parent_path())) {
    if (path != file && path.native().starts_with(file.native())) paths.push_back(path);
  }
  std::ranges::sort(paths);
  return paths;
}

std::string Replayed(const Scratch& scratch, const Words& recordings) {
  std::string text;
  for (const std::string& file : recordings) text += scratch.Output({Mvx(), "replay", file});
  return text;
}

bool HasUserNamespaces() {
  const bool has = Scratch().Run(InNamespaces({"--mount", "true"})).status == 0;
  if (!has) Skip("there are no user namespaces");
  return has;
}

TEST_CASE("each earlier recording survives, under a name that starts with its own") {
  AsEachUser([](const Scratch& scratch) {
    for (const std::string word : {"one", "two", "three", "four"})
      CHECK(Record(scratch, {"echo", word}).outcome.err.empty());
    const Words earlier = FilesBeside(scratch.work() / kRecording);
    CHECK(Replayed(scratch, earlier) == "one\ntwo\nthree\n");
    CHECK(Replayed(scratch, {kRecording}) == "four\n");
    for (const std::string& file : earlier)
      CHECK(fs::status(file).permissions() == fs::perms{0600});
  });
}

TEST_CASE("a file that is no recording is moved aside, and never deleted") {
  AsEachUser([](const Scratch& scratch) {
    scratch.Write(kRecording, "notes\n");
    for (int run = 0; run < 2; ++run) Record(scratch, {"true"}, 0, {"--record-keep", "0"});
    const Words beside = FilesBeside(scratch.work() / kRecording);
    REQUIRE(beside.size() == 1);
    CHECK(ReadFile(beside.front()) == "notes\n");
  });
}

TEST_CASE("an empty file is recorded to in place, and becomes private") {
  AsEachUser([](const Scratch& scratch) {
    const fs::path file = scratch.Write(kRecording, "", 0666);
    CheckReplays(scratch, Record(scratch, {"echo", "hello"}));
    CHECK(FilesBeside(file).empty());
    CHECK(fs::status(file).permissions() == fs::perms{0600});
  });
}

TEST_CASE("moving a recording aside replaces nothing") {
  AsEachUser([](const Scratch& scratch) {
    // With this time, the first recording would get one of these names.
    ScriptOutput(scratch, R"(
        mvx run --record a -- echo one; touch -d @0 a
        echo precious >target; ln -s target a.1.19700101T000000Z; echo mine >a.2.19700101T000000Z
        mvx run --record a -- echo two)");
    CHECK(fs::is_symlink(scratch.work() / "a.1.19700101T000000Z"));
    CHECK(ReadFile(scratch.work() / "target") == "precious\n");
    CHECK(ReadFile(scratch.work() / "a.2.19700101T000000Z") == "mine\n");
    CHECK(Replayed(scratch, {"a.3.19700101T000000Z"}) == "one\n");
  });
}

TEST_CASE("a symbolic link goes on naming the new recording, and a hard link the earlier one") {
  AsEachUser([](const Scratch& scratch) {
    ScriptOutput(scratch, R"(
        mkdir disk; ln -s disk/real link
        mvx run --record link -- echo one; ln disk/real hard
        mvx run --record link -- echo two)");
    CHECK(fs::is_symlink(scratch.work() / "link"));
    CHECK(Replayed(scratch, {"hard", "link", "disk/real"}) == "one\ntwo\ntwo\n");
    CHECK(Replayed(scratch, FilesBeside(scratch.work() / "disk/real")) == "one\n");
  });
}

TEST_CASE("a recording that cannot be moved aside is refused") {
  const Scratch scratch;
  ScriptOutput(scratch, "mkdir fixed; mvx run --record fixed/a -- true; chmod 555 fixed");
  const Words before = Snapshot(scratch);
  for (const std::string script :
       {"mvx run --record fixed/a -- echo", "mvx run --record /dev/fd/3 -- echo 3>>fixed/a"}) {
    const Outcome outcome = RunScript(scratch, script);
    CheckRefusal(outcome);
    CHECK_THAT(outcome.err, Contains("aside"));
    CHECK(Snapshot(scratch) == before);
  }
  scratch.Output({"chmod", "755", "fixed"});
}

TEST_CASE("a recording can go to a descriptor or a pipe") {
  AsEachUser([](const Scratch& scratch) {
    ScriptOutput(scratch, R"(
        mvx run --record /dev/fd/3 -- echo one 3>a
        mvx run --record /dev/fd/3 -- echo two 3>&1 >one | cat >b)");
    CHECK(Replayed(scratch, {"a", "b"}) == "one\ntwo\n");
  });
}

TEST_CASE("a run leaves alone the file that another is recording to") {
  AsEachUser([](const Scratch& scratch) {
    MvxRun run(scratch, kRecordAlone, {"cat"});
    run.process().Send("first\n");
    REQUIRE(run.process().ReadLine() == "first");
    scratch.Output({"ln", "-s", kRecording, "link"});
    for (const std::string& name : Words{kRecording, "link"}) {
      const Outcome outcome = scratch.Run({Mvx(), "run", "--record", name, "--", "echo"});
      CheckRefusal(outcome);
      CHECK_THAT(outcome.err, Contains("another run"));
    }
    run.process().CloseInput();
    CheckReplays(scratch, run.Wait());
    CHECK(FilesBeside(scratch.work() / kRecording).empty());
  });
}

TEST_CASE("--record-keep keeps the newest, and deletes only what mvx has moved aside") {
  AsEachUser([](const Scratch& scratch) {
    const fs::path file = scratch.work() / kRecording;
    for (int run = 1; run <= 12; ++run)
      Record(scratch, {"echo", std::to_string(run)}, 0, {"--record-keep", "2"});
    CHECK(Replayed(scratch, FilesBeside(file)) == "10\n11\n");

    Words copies;
    for (const char* suffix : {".1", ".1.20200101T000000Z", ".bak"}) {
      copies.push_back(file.native() + suffix);
      scratch.Output({"cp", file, copies.back()});
    }
    Record(scratch, {"true"}, 0, {"--record-keep", "0"});
    CHECK(FilesBeside(file) == copies);
  });
}

TEST_CASE("--record-keep spares a recording that the run reads") {
  AsEachUser([](const Scratch& scratch) {
    Record(scratch, {"echo", "one"});
    Record(scratch, {"echo", "two"});
    const Words earlier = FilesBeside(scratch.work() / kRecording);
    Record(scratch, Concat({{"cksum"}, earlier}), 0, {"--record-keep", "0"});
    CHECK(FilesBeside(scratch.work() / kRecording) == earlier);
  });
}

TEST_CASE("recording stops before it fills its file system") {
  if (!HasUserNamespaces()) return;
  AsEachUser([](const Scratch& scratch) {
    const Outcome outcome = RunScript(
        scratch,
        "mkdir disk; mount -t tmpfs -o size=8m none disk; bulky=" + Program("bulky_lines") + R"(
        mvx run --record disk/a -- "$bulky" 3072 >printed || echo "status $?"
        head -c 300000 /dev/zero >disk/other
        mvx replay disk/a >replayed 2>why
        rm disk/other
        mvx run --record disk/a --record-keep 0 -- echo again
        mvx replay disk/a)",
        InNamespaces({"--mount"}));
    INFO(outcome);
    CHECK(outcome.status == 0);
    CHECK(outcome.out == "status 7\nagain\nagain\n");
    CheckOneMvxLine(outcome.err);
    CHECK_THAT(outcome.err, StartsWith("mvx: recording stopped: ") && Contains("reserve"));
    const std::string printed = ReadFile(scratch.work() / "printed");
    const std::string replayed = ReadFile(scratch.work() / "replayed");
    CHECK((printed == NumbersUpTo(3072)));
    CHECK(printed.starts_with(replayed));
    CHECK(replayed.size() > NumbersUpTo(1000).size());
  });
}

TEST_CASE("an output that is also an input or another output is refused") {
  // Each command uses `file`. OUT becomes an output that has another name for it.
  const auto [making, command, role] = GENERATE(table<std::string, std::string, std::string>({
      {"cp /bin/true file", "run OUT -- ./file", "the program"},
      {"cp /bin/true file", "run OUT -- hard", "the program"},
      {"echo true >file; chmod +x file", "run OUT -- ./file", "the program"},
      {"cp /bin/sh file; echo '#!./file' >script; chmod +x script", "run OUT -- ./script",
       "interpreter"},
      {"echo true >file", "run OUT -- sh file", "arguments"},
      {"echo data >file", "run OUT -- dd if=file", "arguments"},
      {"echo data >file", "run OUT -- cat <file", "stdin"},
      {"cp /bin/true file", "run OUT --follower ./file -- true", "a follower's program"},
      {"echo data >file", "run OUT --follower 'cat file' -- true", "a follower's arguments"},
      {"cp /bin/true file", "run OUT --replace /bin/true=file -- true", "--replace"},
      {"cp /bin/true file", "run OUT --replace file=/bin/true -- true", "--replace"},
      {"echo 'format = 1' >file", "run OUT --rules file -- true", "rules"},
      {"mvx flow learn -o file -- true", "run OUT --flow file -- true", "flow policy"},
      {"mvx flow learn -o file -- true", "flow learn -o file OUT -- true", "it is also"},
      {"cp " + Program("witness_plugin.so") + " file", "run OUT --plugin file -- true", "plugin"},
      {"echo earlier >file", "trace -o file OUT -- true", "it is also"},
  }));
  CAPTURE(making, command);
  AsEachUser([making = making, command = command, role = role](const Scratch& scratch) {
    ScriptOutput(scratch, making + "; ln file hard; ln -s file link");
    const Words before = Snapshot(scratch);
    for (const std::string output : {"--summary link", "--record hard"}) {
      std::string line = command;
      const Outcome outcome =
          RunScript(scratch, "PATH=$PATH:$PWD; mvx " + line.replace(line.find("OUT"), 3, output));
      CheckRefusal(outcome);
      CHECK_THAT(outcome.err, Contains(role));
      CHECK(Snapshot(scratch) == before);
    }
  });
}

TEST_CASE("the other outputs are compared too, and so are files that do not exist yet") {
  AsEachUser([](const Scratch& scratch) {
    ScriptOutput(scratch, "mvx run --record a -- true; echo data >data; : >empty; ln -s new link");
    const Words before = Snapshot(scratch);
    for (const std::string command : {
             "replay a --summary ./a",
             "trace -o ./data -- cat data",
             "flow learn -o empty -- cat ./empty",
             "run --summary new --record ./new -- true",
             "trace -o new --summary link -- true",
             "flow learn -o new --record link -- true",
             "run --record a -- true >>a",
             "run --summary /dev/stdout --record /dev/stdout -- true",
         }) {
      const Outcome outcome = RunScript(scratch, "mvx " + command);
      CheckRefusal(outcome);
      CHECK_THAT(outcome.err, Contains("it is also"));
      CHECK(Snapshot(scratch) == before);
    }
    CHECK(ScriptOutput(scratch,
                       "mvx trace -o /dev/null --summary /dev/null --record /dev/null "
                       "-- cat /dev/null data </dev/null") == "data\n");
  });
}

TEST_CASE("a start that fails leaves every file as it was") {
  const auto [rest, status] = GENERATE(table<std::string, int>({
      {"-- missing", 127},
      {"-- ./missing", 127},
      {"-- ./plain", 126},
      // Only the monitor finds these, after the variants have been started.
      {"-- ./orphan", 127},
      {"-- " + Program("exit_32_bit"), 126},
      {"--follower ./orphan -- true", 127},
      {"--plugin plain -- true", kFailureStatus},
      {"--flow policy -- echo", kFailureStatus},

      {"--follower ./plain -- touch ran", 126},
      {"--frobnicate -- true", kFailureStatus},
      {"--rules plain -- true", kFailureStatus},
      {"--flow plain -- true", kFailureStatus},
      {"--inject nothing -- true", kFailureStatus},
      {"-e nothing -- true", kFailureStatus},
      {"--name taken -- true", kFailureStatus},
  }));
  CAPTURE(rest);
  AsEachUser([rest = rest, status = status](const Scratch& scratch) {
    scratch.Write("plain", "plain text\n");
    scratch.Write("orphan", "#!./missing\n", 0755);
    ScriptOutput(scratch, R"(
        mvx run --record old.mvx -- true
        mvx trace -o old.trace --summary old.json --record old.mvx -- true
        mvx flow learn -o policy -- true
        touch empty.trace empty.json empty.mvx
        for kind in trace json mvx; do ln -s nowhere.$kind link.$kind; done)");
    MvxRun other(scratch, {"--name", "taken"}, {Program("awaits_signal")});
    other.process().ReadLine();
    const Words before = Snapshot(scratch);
    for (const std::string name : {"old", "new", "empty", "link"}) {
      CheckRefusal(RunScript(scratch, fmt::format("mvx trace -o {0}.trace --summary {0}.json "
                                                  "--record {0}.mvx --record-keep 0 {1}",
                                                  name, rest)),
                   status);
      CHECK(Snapshot(scratch) == before);
    }
  });
}

TEST_CASE("an output that cannot be opened leaves the others as they were") {
  AsEachUser([](const Scratch& scratch) {
    ScriptOutput(scratch, "mvx trace -o trace --record a -- true");
    const Words before = Snapshot(scratch);
    for (const std::string command :
         {"trace -o trace --summary new --record no/file",
          "trace -o no/file --summary new --record a",
          "flow learn -o no/file --summary new --record a", "run --record a --summary /dev/stdin",
          "run --record a --summary /dev/fd/4"}) {
      CheckRefusal(RunScript(scratch, "mvx " + command + " -- echo ran </dev/null"));
      CHECK(Snapshot(scratch) == before);
    }
  });
}

TEST_CASE("a run that starts replaces a longer summary and trace") {
  AsEachUser([](const Scratch& scratch) {
    for (const char* name : {"summary", "trace"}) scratch.Write(name, std::string(100000, 'x'));
    ScriptOutput(scratch, "mvx trace -e exit_group -o trace --summary summary -- true");
    CHECK(Json::parse(ReadFile(scratch.work() / "summary")).at("divergences") == 0);
    CHECK_THAT(ReadFile(scratch.work() / "trace"),
               StartsWith("exit_group(0)") && Catch::EndsWith("+++\n"));
  });
}

TEST_CASE("a summary or a trace on an inherited descriptor follows what is there") {
  const auto [script, mark] = GENERATE(table<std::string, std::string>({
      {"mvx run --summary /dev/stdout -- echo second >>log", "divergences"},
      {"mvx run --summary /proc/self/fd/1 -- echo second >>log", "divergences"},
      {"mvx run --summary log -- echo second >>log", "divergences"},
      {"{ echo first; mvx run --summary /dev/stdout -- echo second; } >log", "divergences"},
      {"echo second >>log; mvx run --summary /dev/fd/7 -- true 7>>log", "divergences"},
      {"echo second >>log; mvx trace -o /dev/stderr -- true 2>>log", "exit_group(0)"},
      {"mvx trace -c -o /dev/stdout --summary /dev/stdout -- echo second >>log", "usecs/call"},
      {"echo second >>log; mvx run --summary /dev/stdout -- true /dev/stdout >>log", "divergences"},
  }));
  CAPTURE(script);
  AsEachUser([script = script, mark = mark](const Scratch& scratch) {
    const std::string log = scratch.Write("log", "first\n");
    ScriptOutput(scratch, script);
    CHECK_THAT(ReadFile(log), StartsWith("first\nsecond\n") && Contains(mark));
  });
}

TEST_CASE("mvx ends by the signal that has ended the program, once its files are written") {
  const int signal = GENERATE(SIGSEGV, SIGABRT, SIGTERM, SIGKILL, SIGPIPE, SIGRTMAX);
  const Words command = GENERATE(
      values<Words>({{"run"}, {"trace", "-o", "trace"}, {"flow", "learn", "-o", "policy"}}));
  CAPTURE(signal, command);
  AsEachUser([&](const Scratch& scratch) {
    const RunResult result = WrappedRun(scratch, {}, Concat({command, kRecordAlone}),
                                        {"sh", "-c", fmt::format("kill -{} $$", signal)})
                                 .Finish();
    INFO(result);
    CHECK(result.outcome.killed_by_signal);
    CHECK(result.outcome.status == 128 + signal);
    CHECK(result.outcome.err.empty());
    CHECK(result.variant(0).at("state") == "crashed");
    if (command.front() == "trace")
      CHECK_THAT(ReadFile(scratch.work() / "trace"), Contains("+++ killed by"));
    if (command.front() == "flow")
      CHECK_THAT(ReadFile(scratch.work() / "policy"), Contains("kill"));

    const Outcome replay = Replay(scratch).outcome;
    CHECK(replay.status == 128 + signal);
    CHECK(!replay.killed_by_signal);
    CHECK(AwaitDescendants());
  });
}

TEST_CASE("mvx ends by a signal that it was started to ignore") {
  AsEachUser([](const Scratch& scratch) {
    const Outcome outcome = scratch.Run({"env", "--ignore-signal=TERM", Mvx(), "run", "--", "env",
                                         "--default-signal=TERM", "sh", "-c", "kill $$"});
    CHECK(outcome.killed_by_signal);
    CHECK(outcome.status == 128 + SIGTERM);
  });
}

TEST_CASE("mvx dumps no core of its own") {
  const Words with_cores = InShell(R"sh(ulimit -c "$(ulimit -H -c)" && exec "$@")sh");
  if (!Scratch().Run(Concat({with_cores, {"sh", "-c", "kill -SEGV $$"}})).dumped_core)
    return Skip("this machine dumps no cores");
  AsEachUser([&](const Scratch& scratch) {
    const Outcome outcome = scratch.Run(
        Concat({with_cores, {Mvx(), "run", "--", "sh", "-c", "ulimit -c 0; kill -SEGV $$"}}));
    CHECK(outcome.killed_by_signal);
    CHECK(outcome.status == 128 + SIGSEGV);
    CHECK(!outcome.dumped_core);
  });
}

TEST_CASE("a divergence's status wins over the program's signal") {
  AsEachUser([](const Scratch& scratch) {
    const Words program = {"sh", "-c", Program("prints_pointer") + "; kill -SEGV $$"};
    const Outcome diverged = RunUnderMvx(scratch, {}, program).outcome;
    CHECK(diverged.status == kDivergedStatus);
    CHECK(!diverged.killed_by_signal);
    const Outcome passed = RunUnderMvx(scratch, {"--divergence-exit-code", "0"}, program).outcome;
    CHECK(passed.status == 128 + SIGSEGV);
    CHECK(passed.killed_by_signal);
  });
}

}  // namespace
}  // namespace mvx::test
