// `mvx join --at-exec`: another build joins where a running server executes itself.
#include <fmt/core.h>

#include <catch2/catch.hpp>
#include <csignal>
#include <filesystem>
#include <string>

#include "tests/harness/checks.h"
#include "tests/harness/descendants.h"
#include "tests/harness/files.h"
#include "tests/harness/http.h"
#include "tests/harness/loopback.h"
#include "tests/harness/nginx.h"
#include "tests/harness/promotion.h"
#include "tests/harness/respawn.h"

namespace mvx::test {
namespace {

namespace fs = std::filesystem;

size_t JoinAtExec(const Scratch& scratch, const Words& build) {
  const std::string line = scratch.Output(Concat({{Mvx(), "join", "--at-exec"}, build}));
  return std::stoul(line.substr(line.find(' ')));
}

bool RunsFile(const Json& variant, const fs::path& file) {
  return std::ranges::any_of(variant.at("pids"), [&](pid_t pid) {
    return ReadFile(fmt::format("/proc/{}/maps", pid)).find(file) != std::string::npos;
  });
}

TEST_CASE("another build of nginx joins at its binary upgrade, and takes over") {
  const bool has_failover = GENERATE(false, true);
  const Scratch scratch;
  const int port = FreePort();
  ConfigureNginx(scratch, fmt::format("server {{ listen 127.0.0.1:{}; }}", port));
  const fs::path other = scratch.Write("other-nginx", ReadFile("/usr/sbin/nginx"), 0755);
  // It executes the path that it was started with.
  Words nginx = Nginx(scratch);
  nginx.front() = "/usr/sbin/nginx";
  MvxRun run(scratch, has_failover ? Words{"--variants", "1", "--failover", "on"} : Words{}, nginx);
  AwaitListening(run.process(), port);
  CheckServesPage(scratch, Url(port, "/index.html"), 200);

  const size_t id = JoinAtExec(scratch, Follower({other}));
  CheckServesPage(scratch, Url(port, "/index.html"), 200);
  CHECK(VariantIn(run.Status(), id).at("files_used").empty());
  const pid_t old_master = std::stoi(ReadFile(scratch.work() / "nginx.pid"));
  const auto await_processes = [&](size_t count) {
    run.process().WaitUntil("the upgrade", [&] {
      return fs::exists(scratch.work() / "nginx.pid") && run.Leader().at("pids").size() == count &&
             VariantIn(run.Status(), id).at("pids").size() == count;
    });
  };
  SignalDescendant(old_master, SIGUSR2);
  await_processes(size_t{2} * (1 + kNginxWorkers));
  SignalDescendant(old_master, SIGQUIT);
  await_processes(1 + kNginxWorkers);
  CheckServesPage(scratch, Url(port, "/index.html"), 200);
  CHECK(RunsFile(VariantIn(run.Status(), id), other));
  if (has_failover) run.Promote(id);
  if (!has_failover) AwaitReplacement(run, 1, 1);
  CheckServesPage(scratch, Url(port, "/index.html"), 200);
  CheckNginxQuitsInAllVariants(scratch, run);
}

TEST_CASE("HAProxy is followed by another build from its reload on") {
  const Scratch scratch;
  const int port = FreePort();
  scratch.Write(
      "haproxy.cfg",
      fmt::format(
          "global\n maxconn 50\nfrontend page\n mode http\n timeout client 30s\n bind "
          "127.0.0.1:{}\n http-request return status 200 content-type text/plain string hello\n",
          port));
  const fs::path other = scratch.Write("other-haproxy", ReadFile("/usr/sbin/haproxy"), 0755);
  MvxRun run(scratch, {"--variants", "1"}, {"haproxy", "-W", "-q", "-f", "haproxy.cfg"});
  AwaitListening(run.process(), port);
  const size_t id = JoinAtExec(scratch, Follower({other}));
  const Json before = run.Leader().at("pids");
  run.process().Signal(SIGUSR2);
  run.process().WaitUntil("the reload", [&] {
    const Json now = run.Leader().at("pids");
    return now.size() == 2 && now != before;
  });
  CHECK(Fetch(scratch, port, "/") == "hello");
  CHECK(RunsFile(AwaitReplacement(run, id, 0), other));
  run.process().Signal(SIGUSR1);
  CheckAllAgreed(run.Wait());
}

TEST_CASE("the build gets its variables and arguments at the program's execve") {
  const Words build = GENERATE(Words{"WORD=other"}, Words{"sh", "-c", "echo other"});
  const Scratch scratch;
  MvxRun run(
      scratch, {"--variants", "1"},
      {"sh", "-c", "echo ready; read line; /bin/echo same; WORD=first exec sh -c 'echo $WORD'"});
  run.process().ReadLine();
  CheckRefusal(scratch.Run({Mvx(), "join", "--at-exec"}));
  JoinAtExec(scratch, Follower(build));
  run.process().Send("\n");
  const RunResult result = run.Wait();
  CHECK(result.outcome.out == "ready\nsame\nfirst\n");
  CHECK_THAT(CheckOneReport(result, 1).at("message"), Catch::Contains("other"));
}

}  // namespace
}  // namespace mvx::test
