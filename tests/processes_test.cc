// Process trees: starting, executing, waiting and killing, by hand and through shells.
#include <algorithm>
#include <catch2/catch.hpp>
#include <string>

#include "tests/harness/checks.h"
#include "tests/harness/descendants.h"
#include "tests/harness/files.h"

namespace mvx::test {
namespace {

const Words kWaysToSpawn = {"fork", "vfork", "posix_spawn", "clone3"};

long CountZombies(pid_t parent) {
  return std::ranges::count(ChildrenOf(parent), 'Z', &Child::state);
}

void CheckScript(const std::string& script, const Agreement& agreement = {}) {
  CheckAgreesWithNative({"bash", "-euc", script}, agreement);
}

TEST_CASE("children can be started in every way") {
  CheckAgreesWithNative({Program("spawn_loop"), GENERATE(from_range(kWaysToSpawn))});
}

TEST_CASE("no zombies pile up in a follower") {
  const std::string way = GENERATE(from_range(kWaysToSpawn));
  if (Scratch().Run({Program("spawn_loop"), way}).status != 0) return Skip(way + " is missing");

  InEveryModeWithFailover([&](const Scratch& scratch, Mode mode) {
    MvxRun run(scratch, Options(mode), {Program("spawn_loop"), way});
    Process& mvx = run.process();
    REQUIRE(mvx.ReadLine() == "reaped all");
    mvx.WaitUntil("the follower to catch up",
                  [&] { return run.Status().at("variants").at(1).at("lag") == 0; });
    const pid_t follower = run.AwaitOnlyProcess(1);
    // A follower that reaps as it goes may be blocked when its last few children end.
    mvx.WaitUntil("the zombies to go",
                  [&] { return CountZombies(follower) + CountZombies(mvx.pid()) <= 4; });

    mvx.CloseInput();
    const RunResult result = run.Wait();
    INFO(result);
    CHECK(result.outcome.status == 0);
    CheckFollowersKeptUp(result);
  });
}

TEST_CASE("execve passes exactly the given environment") {
  CheckAgreesWithNative({Program("exec_environment")});
}

TEST_CASE("a failed execve returns its error") {
  CheckAgreesWithNative({Program("exec_failures"), Program("startup_without_interpreter")});
}

TEST_CASE("execve keeps what it should") { CheckAgreesWithNative({Program("exec_inheritance")}); }

TEST_CASE("execve closes pipes and keeps locks") {
  CheckAgreesWithNative({Program("exec_pipes_and_locks")});
}

TEST_CASE("waiting reports the right child") { CheckAgreesWithNative({Program("waiting")}); }

TEST_CASE("children can be killed") { CheckAgreesWithNative({Program("killed_children")}); }

TEST_CASE("children that are killed in the middle of a call leave no lag") {
  CheckAgreesWithNative({Program("killed_mid_call")});
}

TEST_CASE("children can be stopped and continued") {
  CheckAgreesWithNative({Program("stop_and_continue")});
}

TEST_CASE("groups and sessions work") { CheckAgreesWithNative({Program("process_groups")}); }

TEST_CASE("a child can outlive the first process") {
  CheckAgreesWithNative({Program("orphan")}, {.status = 3});
}

TEST_CASE("a shell runs pipelines") {
  CheckScript("seq 50000 | sort --parallel=1 -rn | tr 0-9 a-j | tee copy | sha256sum; wc copy");
  CheckScript("yes | head -n 3; echo ${PIPESTATUS[@]}");
  CheckScript("seq 100 | tac | tail -n 5 | paste -s", {.variants = 4});
}

TEST_CASE("a shell substitutes and redirects") {
  const std::string script = R"sh(
    echo "$(echo outer "$(echo inner)")"
    comm <(seq 1 3) <(seq 2 4)
    cat <<< "a here-string"
    exec 7> file; echo kept >&7; exec 7>&-; cat file
    echo to stderr > /dev/stderr
    missing-command || echo "status $?"
    exit 5)sh";
  CheckScript(script, {.status = 5});
}

TEST_CASE("a shell manages jobs and traps") {
  CheckScript(R"sh(
    trap 'echo trapped' USR1; kill -USR1 $$
    for i in 1 2 3 4; do (exit $i) & pids[i]=$!; done
    for pid in "${pids[@]}"; do wait "$pid" || echo "status $?"; done
    timeout 0.05 sleep 1000 || echo "status $?")sh");
}

TEST_CASE("coreutils work on files") {
  CheckScript(R"(
    mkdir -p a/b; seq 1000 > a/b/numbers
    cp -a a c; mv c d; ln -s b/numbers d/soft; ln d/b/numbers d/hard
    chmod 640 d/hard; truncate -s 100 d/hard; touch -d @86400 d/hard; mkfifo d/fifo
    stat -c '%n %s %a %h %Y' d/hard; readlink d/soft; ls -R d
    dd if=d/soft bs=7 count=3 status=none | od -c
    install -m 700 d/hard installed; sync installed; rm -r a d; ls
    id; uname -sm; nproc
    { ls -l; df .; du -s .; date; shuf -i 1-9; } > /dev/null)");
}

}  // namespace
}  // namespace mvx::test
