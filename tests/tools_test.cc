// Debian's command-line tools, unmodified.
#include <fmt/core.h>

#include <catch2/catch.hpp>
#include <string>
#include <string_view>

#include "tests/harness/checks.h"
#include "tests/harness/http.h"
#include "tests/harness/loopback.h"
#include "tests/harness/nginx.h"

namespace mvx::test {
namespace {

// Each script makes its own input, and prints enough of its result to show any difference.
void CheckScriptAgrees(const std::string& script) {
  CheckAgreesWithNative({"bash", "-e", "-o", "pipefail", "-c", script}, {.modes = {Mode{}}});
}

TEST_CASE("curl fetches a page") {
  const std::string scheme = GENERATE("http", "https");
  CAPTURE(scheme);
  const Scratch scratch;
  const int port = FreePort();
  ConfigureNginx(scratch,
                 fmt::format("{} server {{ listen 127.0.0.1:{} {}; }}", PrepareNginxTls(scratch),
                             port, scheme == "https" ? "ssl" : ""));
  scratch.Output(Nginx(scratch));

  const RunResult result = RunUnderMvx(
      scratch, {}, {"curl", "--cacert", "certificate.pem", Url(port, "/index.html", scheme)});
  INFO(result);
  CHECK(result.outcome.status == 0);
  CHECK(result.outcome.out == kPage);
  CheckFollowersKeptUp(result);
}

TEST_CASE("git clones, commits and collects garbage") {
  CheckScriptAgrees(R"(
    export GIT_{AUTHOR,COMMITTER}_{NAME=Test,EMAIL=test@example.org,DATE=2020-01-01T00:00:00Z}
    commit() {
      for file in {1..20}; do seq "$file" "$1" >"$file"; done
      git add .
      git commit --quiet --message "Count to $1"
    }
    git init --quiet --initial-branch=main origin
    (cd origin; commit 500; commit 600)
    git clone --quiet --no-local origin copy
    cd copy
    commit 700
    git -c pack.threads=2 gc --quiet --aggressive
    git fsck --strict
    git log --format='%H %s'
    git count-objects
  )");
}

TEST_CASE("tar packs and unpacks with xz -T2") {
  // Small blocks give both threads work.
  CheckScriptAgrees(R"(
    mkdir in out
    for file in 1 2 3 4; do seq "$file" 50000 >"in/$file"; done
    xz='xz -T2 -1 --block-size=128KiB'
    tar --create --file in.tar.xz --use-compress-program "$xz" --sort=name --mtime=@0 in
    tar --extract --file in.tar.xz --use-compress-program "$xz" --directory out
    diff --recursive in out/in
    cksum in.tar.xz
  )");
}

TEST_CASE("sed edits files in place") {
  CheckScriptAgrees(R"(
    for file in {1..50}; do echo "old $file" >"$file.txt"; done
    sed -i s/old/new/ *.txt
    cat *.txt
    ls
  )");
}

TEST_CASE("gcc compiles hello.c") {
  CheckScriptAgrees(R"(
    printf '#include <stdio.h>\nint main(void) { puts("hello"); }\n' >hello.c
    gcc hello.c
    ./a.out
    cksum a.out
    ls
  )");
}

TEST_CASE("an interactive bash controls jobs on a terminal") {
  using Catch::Contains;
  InEveryMode([](const Scratch& scratch, Mode mode) {
    const std::string prompt = "prompt> ";
    MvxRun run(scratch, Options(mode), {"env", "TERM=dumb", "PS1=" + prompt, "bash", "--norc"},
               kTimeLimit, Streams::kTerminal);
    Process& terminal = run.process();
    const auto type = [&](std::string_view keys, std::string_view awaited) {
      terminal.Send(keys);
      return terminal.ReadUntil(awaited);
    };
    REQUIRE(terminal.ReadUntil(prompt).empty());

    // The terminal echoes what is typed, so each awaited text is one that the input does not hold.
    type("sh -c 'echo $((6 * 7)); exec sed -u s/i/o/'\n", "42\r\n");
    type("ping\n", "pong");
    CHECK_THAT(type("\x1a", prompt), Contains("Stopped"));  // ^Z

    // In the background, reading from the terminal stops it again.
    CHECK_THAT(type("bg; wait %1; jobs -l\n", prompt), Contains("Stopped (tty input)"));
    type("fg\n", "s/i/o/'\r\n");
    type("tick\n", "tock");
    type("\x03", prompt);  // ^C
    CHECK_THAT(type("echo $?\n", prompt), Contains("130"));

    terminal.Send("exit 7\n");
    const RunResult result = run.Wait();
    INFO(result);
    CHECK(result.outcome.status == 7);
    CheckFollowersKeptUp(result);
  });
}

}  // namespace
}  // namespace mvx::test
