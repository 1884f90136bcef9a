// `mvx trace`, with strace as its oracle.
#include <fmt/core.h>

#include <algorithm>
#include <catch2/catch.hpp>
#include <csignal>
#include <map>
#include <regex>
#include <set>
#include <sstream>
#include <string>

#include "tests/harness/checks.h"
#include "tests/harness/files.h"
#include "tests/harness/loopback.h"
#include "tests/harness/nginx.h"

namespace mvx::test {
namespace {

using Catch::Contains;
using Catch::Matches;
using Lines = std::vector<std::string>;

Lines Split(const std::string& text) {
  Lines lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) lines.push_back(line);
  return lines;
}

Words Strace(const Words& options, const Words& program) {
  return Concat({{"strace", "-o", ".trace"}, options, program});
}

Words MvxTrace(const Words& options, const Words& program) {
  return Concat({{Mvx(), "trace", "-o", ".trace"}, options, {"--"}, program});
}

std::string ReadTrace(const Scratch& scratch) { return ReadFile(scratch.work() / ".trace"); }

std::string Trace(const Words& options, const Words& program, int status = 0) {
  const Scratch scratch;
  const Outcome outcome = scratch.Run(MvxTrace(options, program));
  INFO(outcome);
  REQUIRE(outcome.status == status);
  return ReadTrace(scratch);
}

std::string NameOf(const std::string& line) { return line.substr(0, line.find('(')); }

// Replaces what follows each `label`, as far as it is made of `letters`.
void Mask(std::string& line, std::string_view label, const char* letters, size_t least = 1) {
  for (size_t at = 0; (at = line.find(label, at)) != std::string::npos;) {
    at += label.size();
    const size_t size = std::min(line.find_first_not_of(letters, at), line.size()) - at;
    if (size >= least) line.replace(at, size, "#");
  }
}

// Leaves out the differences that docs/tracing.md lists, and what no two runs have in common.
std::string Comparable(std::string line) {
  constexpr char kDigits[] = "0123456789";
  const std::string name = NameOf(line);
  for (const char* varies :
       {"rseq", "sysinfo", "getrandom", "statfs", "fstatfs", "rt_sigsuspend"}) {
    if (name == varies) return varies;
  }
  const std::string original = line;
  Mask(line, "0x", "0123456789abcdef", 9);
  for (const char* label : {"u32=", "u64=", "sin_port=htons(", "si_utime=", "si_stime="})
    Mask(line, label, "0123456789 /*.s");
  if (name == "set_tid_address" || name == "clone" || name == "wait4" || name.ends_with("pid"))
    Mask(line, "= ", kDigits);
  for (const char* label : {"si_pid=", "F_SETOWN, "}) Mask(line, label, kDigits);
  if (const size_t at = line.find("BTRFS_IOC_CLONE or "); at != std::string::npos)
    line.erase(at, 19);
  // What has another length moves the result.
  if (line != original || name == "ioctl") Mask(line, ")", " ");
  return line;
}

// The lines of each process, in the order in which the processes first show, with those that were
// broken off put together again.
std::vector<Lines> ByProcess(const std::string& trace) {
  constexpr std::string_view kUnfinished = " <unfinished ...>";
  constexpr std::string_view kResumed = " resumed>";
  const bool is_alone = trace.find(kUnfinished) == std::string::npos;
  std::map<int, size_t> places;
  std::vector<Lines> processes;
  for (std::string line : Split(trace)) {
    const size_t place = places.try_emplace(std::stoi(line), places.size()).first->second;
    processes.resize(places.size());
    Lines& lines = processes[place];
    line.erase(0, line.find_first_not_of("0123456789 "));
    if (line.ends_with(kUnfinished)) line.resize(line.size() - kUnfinished.size());
    if (line.starts_with("<... "))
      lines.back() += line.substr(line.find(kResumed) + kResumed.size());
    else
      lines.push_back(line);
  }
  for (Lines& lines : processes) {
    std::erase_if(lines, [](const std::string& line) {
      return line.starts_with("rdtsc") || line.ends_with(" (vDSO)");
    });
    for (std::string& line : lines) {
      line = Comparable(line);
      if (!is_alone) Mask(line, ")", " ");
    }
  }
  return processes;
}

void CheckSame(const Lines& ours, const Lines& theirs) {
  for (size_t i = 0; i < std::min(ours.size(), theirs.size()); ++i) {
    if (ours[i] == theirs[i]) continue;
    CAPTURE(i);
    REQUIRE(ours[i] == theirs[i]);
  }
  CHECK(ours.size() == theirs.size());
}

// Returns the lines.
Lines CheckSameAsStrace(const Scratch& scratch, const Words& program, const Words& options = {},
                        const Words& own_options = {}) {
  CAPTURE(program, options);
  const auto run = [&](const Words& command) {
    scratch.Output({"sh", "-c", R"(rm -rf ./*; mkdir d; printf 'b\na\n\0\0337\377"\\' > d/a)"});
    scratch.Output({"touch", "--date=2020-02-03 04:05:06.7", "d/a", "d"});
    // Or mvx would add this variable, where it cannot trap CPUID.
    scratch.Output(Concat({{"env", "OPENSSL_ia32cap=~0"}, command}));
    return ByProcess(ReadTrace(scratch)).at(0);
  };
  const Lines theirs = run(Strace(Concat({{"-f"}, options}), program));
  Lines ours = run(MvxTrace(Concat({{"-f"}, options, own_options}), program));
  CheckSame(ours, theirs);
  return ours;
}

TEST_CASE("the lines for coreutils are strace's") {
  const Scratch scratch;
  std::set<std::string> calls;
  for (const Words& program : std::vector<Words>{{"ls", "-l", "d"},
                                                 {"cat", "d/a"},
                                                 {"cp", "-p", "d/a", "d/b"},
                                                 {"mv", "d/a", "d/b"},
                                                 {"rm", "-r", "d"},
                                                 {"sort", "d/a"},
                                                 {"du", "d"},
                                                 {"id"},
                                                 {"mkdir", "e"},
                                                 {"ln", "-s", "a", "d/b"},
                                                 {"chmod", "4750", "d/a"},
                                                 {"realpath", "d/a"},
                                                 {"uname", "-a"},
                                                 {"sleep", "0.001"},
                                                 {"dd", "if=d/a", "of=d/b", "status=none"}}) {
    for (const std::string& line : CheckSameAsStrace(scratch, program)) calls.insert(NameOf(line));
  }
  CHECK(calls.size() >= 45);
}

TEST_CASE("the lines for nginx are strace's") {
  const Scratch scratch;
  const int port = FreePort();
  const auto serve = [&](const auto& tracer) {
    // One worker and one request at a time, so that each process has one possible sequence.
    ConfigureNginx(scratch,
                   fmt::format("lingering_close off; server {{ listen 127.0.0.1:{}; }}", port));
    std::string settings = ReadFile(scratch.work() / "nginx.conf");
    scratch.Write("nginx.conf", settings.replace(settings.find("worker"), 19, "daemon off;"));
    scratch.Output({"rm", "-rf", "temp", ".trace"});
    scratch.Output({"touch", ".trace"});
    Process nginx = scratch.Start(tracer({"-f", "-s", "8"}, Nginx(scratch)));
    const auto await_idle = [&](std::string_view after) {
      nginx.WaitUntil("nginx to be idle", [&] {
        const std::string trace = ReadTrace(scratch);
        return trace.find("epoll_wait(", trace.find(after)) != std::string::npos &&
               trace.find("rt_sigsuspend(") != std::string::npos;
      });
    };
    await_idle("execve(");
    {
      LineClient client(port);
      await_idle("accept4(");
      client.Send("GET /index.html HTTP/1.0\r\n\r\n");
      while (client.Receive()) {
      }
    }
    await_idle("sendfile(");
    const std::string trace = ReadTrace(scratch);
    scratch.Output(Nginx(scratch, {"-s", "quit"}));
    REQUIRE(nginx.Wait().status == 0);
    CHECK_THAT(ReadTrace(scratch), Contains("--- SIGQUIT {si_signo=SIGQUIT, si_code=SI_USER, "));
    std::vector<Lines> processes = ByProcess(trace);
    for (Lines& lines : processes) {
      for (std::string& line : lines) {
        if (line.starts_with("pwrite64(")) line = "the pid file is written";
      }
    }
    return processes;
  };
  const std::vector<Lines> theirs = serve(Strace);
  const std::vector<Lines> ours = serve(MvxTrace);
  REQUIRE(ours.size() == 2);
  REQUIRE(theirs.size() == 2);
  CheckSame(ours[0], theirs[0]);
  CheckSame(ours[1], theirs[1]);
}

TEST_CASE("a trace with two variants is that of one program") {
  const Scratch scratch;
  CheckSameAsStrace(scratch, {"ls", "-l", "d"}, {}, {"--variants", "2"});
}

TEST_CASE("-e and -s select what they do in strace") {
  const Scratch scratch;
  for (const Words& options : std::vector<Words>{{"-e", "trace=openat,close"},
                                                 {"-e", "read"},
                                                 {"-e", "trace=!mmap,read,exit_group"},
                                                 {"-e", "trace=%file"},
                                                 {"-e", "trace=%memory,write"},
                                                 {"-e", "trace=none"},
                                                 {"-s", "0"},
                                                 {"-s", "3"},
                                                 {"-s", "200000"}}) {
    CheckSameAsStrace(scratch, {"head", "-c", "9000", "d/a", "/bin/true"}, options);
  }
}

TEST_CASE("a trace shows vDSO calls and RDTSC") {
  const std::string trace = Trace({"-e", "clock_gettime", "-e", "rdtsc"}, {"date"});
  CHECK(std::regex_search(trace, std::regex(R"(clock_gettime\(CLOCK_REALTIME, .* = 0 \(vDSO\))")));
  // The dynamic linker times itself.
  CHECK_THAT(Split(trace).at(0), Matches(R"(rdtsc\(\) {33}= \d+)"));
  CHECK_THAT(Trace({"-e", "!rdtsc"}, {"true"}), !Contains("rdtsc"));
}

TEST_CASE("a trace shows times") {
  const auto line = [](const char* option) {
    return Split(Trace({option, "-e", "clock_nanosleep"}, {"sleep", "0.02"})).at(0);
  };
  CHECK_THAT(line("-t"), Matches(R"(\d\d:\d\d:\d\d clock_nanosleep.* = 0)"));
  CHECK_THAT(line("-tt"), Matches(R"(\d\d:\d\d:\d\d\.\d{6} clock_nanosleep.*)"));
  CHECK_THAT(line("-ttt"), Matches(R"(\d{10}\.\d{6} clock_nanosleep.*)"));
  const std::string timed = line("-T");
  CHECK_THAT(timed, Matches(R"(clock_nanosleep.* = 0 <\d+\.\d{6}>)"));
  CHECK(std::stod(timed.substr(timed.rfind('<') + 1)) >= 0.02);
}

TEST_CASE("-c counts as strace does") {
  const Scratch scratch;
  const auto counts = [&](const auto& tracer) {
    scratch.Output(tracer({"-c", "-e", "trace=%file,read"},
                          {"dd", "if=/dev/zero", "of=/dev/null", "bs=1", "count=1000"}));
    std::multiset<std::string> rows;
    for (const std::string& line : Split(ReadTrace(scratch)))
      rows.insert(line[0] == '%' || line[0] == '-' ? line : line.substr(31));
    return rows;
  };
  CHECK(counts(MvxTrace) == counts(Strace));
}

TEST_CASE("a trace loses nothing when the ring fills") {
  const Lines lines = Split(Trace({"-e", "write"}, {"dd", "if=/dev/zero", "of=/dev/null", "bs=1",
                                                    "count=50000", "status=none"}));
  CHECK(std::ranges::count(lines, R"(write(1, "\0", 1)                       = 1)") == 50000);
}

TEST_CASE("a trace shows children, signals and ends") {
  const std::string trace = Trace(
      {}, {"sh", "-c", "trap : USR1; kill -USR1 $$; sh -c 'exit 7'; kill -KILL $$"}, 128 + SIGKILL);
  const Lines lines = Split(trace);
  CHECK_THAT(lines.front(), Catch::StartsWith("execve("));
  CHECK_THAT(trace, Contains("\n--- SIGUSR1 {si_signo=SIGUSR1, si_code=SI_USER, si_pid="));
  CHECK_THAT(trace, Contains("\nrt_sigreturn({mask=[]}) "));
  CHECK_THAT(trace, Contains("vfork( <unfinished ...>\n") && Contains("<... vfork resumed>) "));
  CHECK_THAT(trace, Contains(" +++ exited with 7 +++\n"));
  CHECK_THAT(trace, Contains("[{WIFEXITED(s) && WEXITSTATUS(s) == 7}]"));
  CHECK_THAT(lines.back(), Matches(R"(\d+ +\+\+\+ killed by SIGKILL \+\+\+)"));
}

TEST_CASE("a trace goes to stderr, and shows a call that blocks") {
  const Scratch scratch;
  Process cat =
      scratch.Start({Mvx(), "trace", "-e", "read", "--", "cat"}, kTimeLimit, Streams::kTerminal);
  cat.ReadUntil("read(0, ");
  cat.Send("\4");
  CHECK_THAT(cat.Wait().out, Contains("+++ exited with 0 +++"));
  CHECK_THAT(scratch.Run({Mvx(), "trace", "--", "sh", "-c", "/bin/true; :"}).err,
             Contains("\n[pid "));
}

TEST_CASE("a trace marks injected faults") {
  CHECK_THAT(Trace({"--inject", "mkdir:error=ENOSPC"}, {"mkdir", "d"}, 1),
             Contains("= -1 ENOSPC (No space left on device) (INJECTED)\n"));
}

TEST_CASE("any bytes stay text, also in JSON") {
  const Words program = {"cat", "\033[2J\n\xff\"\\"};
  const std::string text = Trace({}, program, 1);
  CHECK(std::ranges::all_of(text, [](char c) { return c == '\n' || (c >= ' ' && c <= '~'); }));

  std::vector<Json> events;
  for (const std::string& line : Split(Trace({"--json"}, program, 1)))
    events.push_back(Json::parse(line));
  const Json arguments = {"AT_FDCWD", R"("\33[2J\n\377\"\\")", "O_RDONLY"};
  const auto open = std::ranges::find_if(
      events, [&](const Json& event) { return event.value("arguments", Json()) == arguments; });
  REQUIRE(open != events.end());
  CHECK(open->at("call") == "openat");
  CHECK(open->at("result") == -1);
  CHECK(open->at("error") == "ENOENT");
  CHECK(open->at("tid") == open->at("pid"));
  CHECK(events.back().at("exited") == 1);
}

TEST_CASE("bad options of trace are refused before the program starts") {
  const Scratch scratch;
  for (const Words& options : std::vector<Words>{{"-e", "trace=opn"},
                                                 {"-e", "%files"},
                                                 {"-e", "read,"},
                                                 {"-e", "signal=all"},
                                                 {"-s", "many"},
                                                 {"-o", "missing/trace"}}) {
    CAPTURE(options);
    CheckRefusal(scratch.Run(Concat({{Mvx(), "trace"}, options, {"--", "echo", "started"}})));
  }
}

TEST_CASE("a trace that cannot be written fails the run, but not the program") {
  const Outcome outcome = Scratch().Run({Mvx(), "trace", "-o", "/dev/full", "--", "echo", "done"});
  CHECK(outcome.out == "done\n");
  CHECK(outcome.status == kFailureStatus);
  CheckOneMvxLine(outcome.err);
}

}  // namespace
}  // namespace mvx::test
