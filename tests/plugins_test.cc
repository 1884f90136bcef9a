// Plugins see, change and answer what the leader does, and disturb nothing else.
#include <fmt/core.h>

#include <catch2/catch.hpp>
#include <csignal>
#include <filesystem>
#include <sstream>
#include <string>

#include "tests/harness/checks.h"
#include "tests/harness/descendants.h"
#include "tests/harness/files.h"
#include "tests/harness/http.h"
#include "tests/harness/nginx.h"
#include "tests/harness/recording.h"
#include "tests/harness/text.h"

namespace mvx::test {
namespace {

namespace fs = std::filesystem;
using Catch::Contains;

const Words kFunctions = {"Sum",     "Length", "Same",  "Refused", "Depth",
                          "Product", "Escape", "Catch", "a64l"};
const std::string kMeddledOutput = "moved\nmoved\nmoved\nexecuted\n";
const std::string kDetouredOutput =
    "sum 1022, length 3, same yz, refused 77, depth 63, product 4.5\n"
    "sum 1022, length 3, same yz, refused 77, depth 63, product 4.5\n"
    "ran 0 times, libc says 77\n";

std::string Example(const std::string& name) {
  return Program("../../examples/plugins/" + name + ".so");
}

Words Plugin(const std::string& path, const Words& arguments = {}) {
  Words words = {"--plugin", path};
  for (const std::string& argument : arguments)
    words.insert(words.end(), {"--plugin-arg", argument});
  return words;
}

Words Meddler(const Words& functions = {}) {
  return Plugin(Program("meddling_plugin.so"), functions);
}

Words Witness(const Scratch& scratch, const Words& functions = {}) {
  return Plugin(Program("witness_plugin.so"), Concat({{scratch.work() / "log"}, functions}));
}

std::string WitnessLog(const Scratch& scratch) { return ReadFile(scratch.work() / "log"); }

Words Variants(int count) { return {"--variants", std::to_string(count)}; }

int CountLines(const std::string& text, const std::string& part) {
  std::istringstream lines(text);
  int count = 0;
  for (std::string line; std::getline(lines, line);)
    count += line.find(part) != std::string::npos ? 1 : 0;
  return count;
}

void CheckEndsWell(const RunResult& result, int variants) {
  INFO(result);
  REQUIRE(result.outcome.status == 0);
  CheckFollowersKeptUp(result, variants);
  CHECK(AwaitDescendants());
}

// Runs a program that must succeed in all variants.
Outcome Run(const Scratch& scratch, const Words& options, const Words& program, int variants = 2) {
  const RunResult result = RunUnderMvx(scratch, Concat({Variants(variants), options}), program);
  CheckEndsWell(result, variants);
  return result.outcome;
}

// The program does as it does natively, under a plugin that uses every hook. Returns the log.
std::string CheckUndisturbed(const Scratch& scratch, const Words& program, int variants,
                             const Words& options = {}, const Words& functions = {}) {
  const std::string native = scratch.Output(program);
  const Outcome outcome =
      Run(scratch, Concat({options, Witness(scratch, functions)}), program, variants);
  CHECK(outcome.out == native);
  CHECK(outcome.err.empty());
  const std::string log = WitnessLog(scratch);
  CHECK(NumberAfter(log, "calls ") > 0);
  return log;
}

// From what journal_plugin.cc has written for one process.
int Query(const Scratch& scratch, const Json& pid, const std::string& query) {
  return std::stoi(scratch.Output({"sqlite3", fmt::format("calls-{}.db", pid.dump()), query}));
}

const std::string kOpensOfPage =
    "SELECT count(*) FROM calls WHERE name = 'openat' AND path LIKE '%index.html'";

TEST_CASE("a C++ plugin with a thread and SQLite works inside nginx") {
  constexpr int kRequests = 200;
  const int variants = GENERATE(1, 2);
  const Scratch scratch;
  const int port = FreePort();
  ConfigureNginx(scratch, fmt::format("server {{ listen 127.0.0.1:{}; }}", port));
  MvxRun run(scratch,
             Concat({Variants(variants), Plugin(Program("journal_plugin.so"), {scratch.work()})}),
             Nginx(scratch));
  AwaitListening(run.process(), port);
  REQUIRE(Fetch(scratch, port, "/index.html") == kPage);
  CheckServesPage(scratch, Url(port, "/index.html"), kRequests - 1);

  const Json master = Json::parse(ReadFile(scratch.work() / "nginx.pid"));
  Json pids;
  run.process().WaitUntil("only the master and its workers", [&] {
    pids = run.Leader().at("pids");
    return pids.size() == 1 + kNginxWorkers && pids.front() == master;
  });
  scratch.Output(Nginx(scratch, {"-s", "quit"}));
  const RunResult result = run.Wait();
  CheckEndsWell(result, variants);
  CHECK(result.outcome.err.empty());
  CHECK_THAT(ReadFile(scratch.work() / "error.log"), !Contains("[alert]"));

  CHECK(Query(scratch, master, "SELECT count(*) FROM calls WHERE name = 'clone'") == kNginxWorkers);
  int opens = 0;
  for (const Json& pid : pids) opens += Query(scratch, pid, kOpensOfPage);
  CHECK(opens == kRequests);
}

TEST_CASE("a C++ plugin with a thread and SQLite works inside a static Go program") {
  const Scratch scratch;
  scratch.Write("index.html", "page");
  scratch.Output({"go", "build", "-o", "program", DataFile("parallel_readers.go")});
  REQUIRE_THAT(scratch.Output({"readelf", "--segments", "program"}), !Contains("INTERP"));
  for (const int variants : {1, 2}) {
    CAPTURE(variants);
    const std::string folder = std::to_string(variants);
    scratch.Output({"mkdir", folder});
    const Outcome outcome =
        Run(scratch, Concat({{"--layout", "same"}, Plugin(Program("journal_plugin.so"), {folder})}),
            {"./program"}, variants);
    CHECK(outcome.out == "400\n");
    CHECK(outcome.err.empty());

    const std::string database = fs::directory_iterator(scratch.work() / folder)->path();
    CHECK(scratch.Output({"sqlite3", database, kOpensOfPage}) == "100\n");
    // Each thread has counted its calls in a variable of its own.
    CHECK(scratch.Output({"sqlite3", database,
                          "SELECT count(*) >= 4, min(whole) FROM (SELECT max(serial) = count(*) "
                          "AS whole FROM calls GROUP BY tid)"}) == "1|1\n");
  }
}

TEST_CASE("the call counter counts a program's calls once") {
  const Scratch scratch;
  const Words dd = {"dd", "if=/dev/zero", "of=/dev/null", "bs=1", "count=123", "status=none"};
  const int variants = GENERATE(1, 2);
  const std::string counts = Run(scratch, Plugin(Example("call_counter")), dd, variants).err;
  CHECK(CountLines(counts, " write ") == 1);
  CHECK_THAT(counts, Contains(" write 123\n") && Contains(" exit_group 1\n"));

  CHECK(Run(scratch, Plugin(Example("call_counter"), {"counts"}), dd, variants).err.empty());
  CHECK_THAT(ReadFile(scratch.work() / "counts"), Contains(" write 123\n"));
}

TEST_CASE("the path redirector moves files and folders") {
  InEveryModeWithFailover([](const Scratch& scratch, Mode mode) {
    scratch.Output({"mkdir", "real"});
    scratch.Write("real/a", "inside\n");
    scratch.Write("fake-not", "untouched\n");
    const Words plugin =
        Plugin(Example("path_redirector"), {"fake=real", "/nonexistent/cat=/bin/cat"});
    const Words script = {"sh", "-ec", "mv fake/a fake/b; /nonexistent/cat fake/b fake-not"};
    CHECK(Run(scratch, Options(mode, plugin), script).out == "inside\nuntouched\n");
    CHECK(fs::exists(scratch.work() / "real/b"));
  });
}

TEST_CASE("the function tracer shows calls and returns") {
  const Scratch scratch;
  const Words program = {Program("detoured")};
  const Outcome outcome =
      Run(scratch, Plugin(Example("function_tracer"), {"Sum", "Depth", "NoSuchFunction"}), program,
          GENERATE(1, 2));
  INFO(outcome);
  CHECK(outcome.out == scratch.Output(program));
  CHECK(CountLines(outcome.err, " > Sum(0x1, 0x2, 0x3)") == 2);
  CHECK(CountLines(outcome.err, " < Sum = 0x1c") == 2);
  CHECK(CountLines(outcome.err, " > Depth(") == 8);
  CHECK(CountLines(outcome.err, " < Depth = ") == 8);
}

TEST_CASE("a plugin that passes calls through changes nothing") {
  CheckAgreesWithNative({Program("bad_pointers")}, {.options = Plugin(Example("pass_through"))});
}

TEST_CASE("plugins run in order, each with its own arguments") {
  const Scratch scratch;
  const std::string second = scratch.Write("second.so", ReadFile(Example("path_redirector")));
  scratch.Write("c", "reached\n");
  const Words plugins =
      Concat({Plugin(Example("path_redirector"), {"a=b"}), Plugin(second, {"b=c"})});
  CHECK(Run(scratch, plugins, {"cat", "a"}).out == "reached\n");
}

TEST_CASE("a plugin answers and changes calls, vDSO calls and RDTSC") {
  const int variants = GENERATE(1, 2);
  InEveryModeWithFailover([&](const Scratch& scratch, Mode mode) {
    CHECK(Run(scratch, Options(mode, Meddler()), {Program("meddled")}, variants).out ==
          kMeddledOutput);
  });
}

TEST_CASE("a plugin changes calls under lockstep") {
  CHECK(Run(Scratch(), Concat({{"--lockstep", "all"}, Meddler()}), {Program("meddled")}).out ==
        kMeddledOutput);
}

TEST_CASE("a plugin changes and answers functions") {
  const int variants = GENERATE(1, 2);
  const std::string program = GENERATE("detoured", "detoured_static");
  InEveryMode([&](const Scratch& scratch, Mode mode) {
    CHECK(Run(scratch, Options(mode, Meddler(kFunctions)), {Program(program)}, variants).out ==
          kDetouredOutput);
  });
}

TEST_CASE("vector registers and MXCSR survive a plugin") {
  const int variants = GENERATE(1, 2);
  InEveryMode([&](const Scratch& scratch, Mode mode) {
    CheckUndisturbed(scratch, {Program("registers_survive")}, variants, Options(mode));
  });
}

TEST_CASE("floating-point arguments and results survive a plugin") {
  const std::string log =
      CheckUndisturbed(Scratch(), {Program("detoured")}, GENERATE(1, 2), {}, {"Product"});
  CHECK(NumberAfter(log, "functions ") == 2);
}

TEST_CASE("functions that return twice can be detoured") {
  const int variants = GENERATE(1, 2);
  const auto check = [&](const Words& program, const std::string& function) {
    const std::string log = CheckUndisturbed(Scratch(), program, variants, {}, {function});
    CHECK(CountLines(log, "functions 0") < CountLines(log, "functions"));
  };
  check({Program("detoured")}, "__sigsetjmp");
  check({"dash", "-c", "/bin/echo one; /bin/echo two"}, "vfork");
}

TEST_CASE("errno and thread-local variables survive a plugin") {
  InEveryMode([](const Scratch& scratch, Mode mode) {
    CheckUndisturbed(scratch, {Program("thread_state"), "2"}, 2, Options(mode));
  });
}

TEST_CASE("a plugin sees many short threads") {
  const std::string log =
      CheckUndisturbed(Scratch(), {Program("thread_state"), "300"}, GENERATE(1, 2));
  CHECK(CountLines(log, "start") == 1);
  CHECK(NumberAfter(log, "calls ") > 300 * 4 * 3);
}

TEST_CASE("threads fork, spawn, execute and exit under a plugin") {
  const std::string program = GENERATE("fork_from_thread", "spawn_from_thread", "exec_from_thread",
                                       "main_thread_exits_first");
  CheckUndisturbed(Scratch(), {Program(program)}, GENERATE(1, 2));
}

TEST_CASE("each process and each program gets a fresh plugin") {
  Scratch scratch;
  scratch.SetVariables({"MOTTO= from mvx", "LD_PRELOAD=libm.so.6"});
  const std::string log = CheckUndisturbed(
      scratch, {"sh", "-c", "(echo child); exec env -i /bin/echo done"}, GENERATE(1, 2));
  INFO(log);
  // The shell, its child, env and echo.
  CHECK(CountLines(log, "start") == 4);
  CHECK(CountLines(log, " from mvx") == 4);
  CHECK(CountLines(log, "finish") == 4);
}

TEST_CASE("posix_spawn leaves its caller's plugin working") {
  const std::string log = CheckUndisturbed(Scratch(), {Program("spawns_twice")}, GENERATE(1, 2));
  INFO(log);
  CHECK(CountLines(log, "start") == 3);
  CHECK(CountLines(log, "finish") == 3);
}

TEST_CASE("signals are delivered under a plugin") {
  const std::string program = GENERATE("nested_handlers", "interrupted_calls", "faults",
                                       "longjmp_from_handler", "own_trap_handlers");
  CheckUndisturbed(Scratch(), {Program(program)}, GENERATE(1, 2));
}

TEST_CASE("a plugin's thread takes none of the program's signals") {
  const Scratch scratch;
  const int variants = GENERATE(1, 2);
  MvxRun run(scratch, Concat({Variants(variants), Plugin(Program("journal_plugin.so"), {"."})}),
             {Program("counting_server")});
  run.process().Send("pid\n");
  const pid_t pid = std::stoi(run.process().ReadLine());
  REQUIRE(run.process().ReadLine() == "1");
  for (int i = 0; i < 20; ++i) {
    SignalDescendant(pid, SIGUSR1);
    REQUIRE(run.process().ReadLine() == fmt::format("signal {}", SIGUSR1));
  }
  SignalDescendant(pid, SIGTERM);
  CHECK(run.Wait().outcome.status == 128 + SIGTERM);
}

TEST_CASE("a program neither sees nor closes a plugin's descriptors") {
  const std::string program = GENERATE("visible_descriptors", "closes_everything");
  const std::string log = CheckUndisturbed(Scratch(), {Program(program)}, GENERATE(1, 2));
  CHECK(CountLines(log, "finish") == CountLines(log, "start"));
}

TEST_CASE("the tracer shows the program's calls and not a plugin's") {
  const Scratch scratch;
  scratch.Output(
      Concat({{Mvx(), "trace", "-o", "trace"}, Witness(scratch), {"--", "echo", "hello"}}));
  CHECK(NumberAfter(WitnessLog(scratch), "calls ") > 0);
  CHECK_THAT(ReadFile(scratch.work() / "trace"),
             Contains(R"(write(1, "hello\n", 6))") && !Contains("close(-1") && !Contains("finish"));
}

TEST_CASE("a recording replays what a plugin did, without the plugin") {
  const std::string program = GENERATE("meddled", "detoured");
  const Scratch scratch;
  const std::string plugin = scratch.Write("plugin.so", ReadFile(Program("meddling_plugin.so")));
  const RunResult original = RunUnderMvx(
      scratch, Concat({kRecordAlone, Plugin(plugin, program == "detoured" ? kFunctions : Words{})}),
      {Program(program)});
  INFO(original);
  REQUIRE(original.outcome.out == (program == "detoured" ? kDetouredOutput : kMeddledOutput));
  fs::remove(plugin);
  CheckReplays(scratch, original);
}

TEST_CASE("a follower starts the plugins when it is promoted") {
  const Scratch scratch;
  MvxRun run(scratch, Concat({Variants(2), {"--failover", "on"}, Witness(scratch, {"fgets"})}),
             {Program("counting_server")});
  int answers = 0;
  const auto count = [&] {
    run.process().Send("count\n");
    REQUIRE(run.process().ReadLine() == std::to_string(++answers));
  };
  count();
  const pid_t successor = run.AwaitOnlyProcess(1);
  CHECK(CountLines(WitnessLog(scratch), "start") == 1);

  run.Promote(1);
  count();
  count();
  run.process().CloseInput();
  CheckAllAgreed(run.Wait());
  const std::string log = WitnessLog(scratch);
  CHECK_THAT(log, Contains(fmt::format("start {}\n", successor)));
  CHECK(NumberAfter(log, fmt::format("finish {} calls ", successor)) > 0);
  CHECK(NumberAfter(log, "functions ") >= 2);
}

TEST_CASE("a plugin that cannot work is refused before the program starts") {
  const Scratch scratch;
  const int variants = GENERATE(1, 2);
  const auto check = [&](const Words& options, const std::string& reason) {
    const Outcome outcome = scratch.Run(
        Concat({{Mvx(), "run"}, Variants(variants), options, {"--", "touch", "started"}}));
    CheckRefusal(outcome);
    CHECK_THAT(outcome.err, Contains(reason));
    CHECK(!fs::exists(scratch.work() / "started"));
    CHECK(AwaitDescendants());
  };
  check(Plugin("missing.so"), "missing.so");
  check(Plugin(scratch.Write("text.so", "not a library")), "text.so");
  check(Plugin(Program("libgreeting1.so")), "mvx_plugin");
  check(Plugin(Program("future_plugin.so")), "version");
  check(Plugin(Example("path_redirector"), {"no-equals-sign"}), "must be FROM=TO");
  check(Plugin(Program("journal_plugin.so"), {"missing"}), "cannot open the database");
  check(Concat({Plugin(Example("pass_through")), Plugin(Example("function_tracer"))}),
        "function_tracer.so");
  check({"--plugin-arg", "stray"}, "--plugin");
}

TEST_CASE("a plugin that crashes or exits ends the run with one line") {
  const Words plugin = Plugin(Program("failing_plugin.so"), {GENERATE("trap", "abort", "exit")});
  const Scratch scratch;
  const Outcome outcome = RunUnderMvx(scratch, plugin, {"echo", "hello"}).outcome;
  CheckRefusal(outcome);
  CHECK_THAT(outcome.err, Contains("plugin"));
  CHECK(AwaitDescendants());
}

}  // namespace
}  // namespace mvx::test
