// Threads behave as they do natively, and every variant runs them in the same order.
#include <catch2/catch.hpp>
#include <csignal>
#include <set>
#include <string>

#include "tests/harness/checks.h"
#include "tests/harness/files.h"

namespace mvx::test {
namespace {

void CheckAgreesWithEitherLibc(const std::string& name) {
  CheckAgreesWithNative({Program(name)});
  CheckAgreesWithNative({Program(name + "_musl")});
}

TEST_CASE("mutexes exclude") {
  CheckAgreesWithNative({Program("mutexes")}, {.variants = GENERATE(2, 4)});
}

TEST_CASE("condition variables wake their waiters") {
  CheckAgreesWithNative({Program("condition_variables")});
}

TEST_CASE("barriers hold threads back") { CheckAgreesWithNative({Program("barriers")}); }

TEST_CASE("semaphores pass a token") { CheckAgreesWithNative({Program("semaphores")}); }

TEST_CASE("readers share a lock and writers do not") {
  CheckAgreesWithNative({Program("reader_writer_locks")});
}

TEST_CASE("a robust mutex tells of its owner's end") {
  CheckAgreesWithNative({Program("robust_mutexes")});
}

TEST_CASE("priority-inheritance mutexes exclude") {
  CheckAgreesWithNative({Program("priority_inheritance")});
}

TEST_CASE("futex waiters can be requeued and woken by FUTEX_WAKE_OP") {
  CheckAgreesWithNative({Program("futex_operations")});
}

TEST_CASE("threads can be joined") { CheckAgreesWithNative({Program("joins")}); }

TEST_CASE("detached threads clean up after themselves") {
  CheckAgreesWithEitherLibc("detached_threads");
}

TEST_CASE("the main thread can exit first") {
  CheckAgreesWithNative({Program("main_thread_exits_first")});
}

TEST_CASE("a process can end while its threads run and block") {
  const auto [way, status] = GENERATE(table<std::string, int>({
      {"return", 7},
      {"exit", 7},
      {"fault", 128 + SIGSEGV},
      {"abort", 128 + SIGABRT},
      {"term", 128 + SIGTERM},
      {"kill", 128 + SIGKILL},
  }));
  CheckAgreesWithNative({Program("exit_with_threads"), way}, {.status = status});
}

TEST_CASE("a thread can fork") { CheckAgreesWithNative({Program("fork_from_thread")}); }

TEST_CASE("a thread can use vfork and posix_spawn") {
  CheckAgreesWithNative({Program("spawn_from_thread")});
}

TEST_CASE("a thread can call execve") { CheckAgreesWithNative({Program("exec_from_thread")}); }

TEST_CASE("setuid reaches all threads") { CheckAgreesWithNative({Program("setuid_with_threads")}); }

TEST_CASE("a blocked thread can be cancelled") {
  CheckAgreesWithEitherLibc("cancel_blocked_thread");
}

TEST_CASE("cancellation waits for a cancellation point") {
  CheckAgreesWithEitherLibc("deferred_cancellation");
}

TEST_CASE("a signal goes to the right thread") {
  CheckAgreesWithNative({Program("signal_to_thread")});
}

TEST_CASE("signals that any thread may take are handled once") {
  CheckAgreesWithNative({Program("signals_among_threads")});
}

TEST_CASE("a thread can wait for the signals of its process") {
  CheckAgreesWithNative({Program("sigwait_in_thread")});
}

TEST_CASE("a timer can start threads") { CheckAgreesWithNative({Program("timer_threads")}); }

TEST_CASE("threads handle their own faults") {
  CheckAgreesWithNative({Program("faults_in_threads")});
}

TEST_CASE("a thread can spin on a flag") { CheckAgreesWithNative({Program("spin_on_flag")}); }

TEST_CASE("a thread can spin and count its rounds in memory") {
  CheckAgreesWithNative({Program("spin_with_tally")});
}

TEST_CASE("threads can spin on a lock") { CheckAgreesWithNative({Program("spin_locks")}); }

TEST_CASE("a thread can spin until a handler has run") {
  CheckAgreesWithNative({Program("spin_until_signal")});
}

TEST_CASE("many threads can reach a new site at once") {
  CheckAgreesWithNative({Program("new_sites_at_once")}, {.variants = GENERATE(1, 2)});
}

TEST_CASE("a data race among 8 threads is replayed") {
  constexpr size_t kRuns = 200;
  const size_t modes = ModesWithFailover().size();
  std::set<std::string> outputs;
  InEveryModeWithFailover([&](const Scratch& scratch, Mode mode) {
    for (size_t run = 0; run < kRuns; run += modes) {
      const RunResult result = RunUnderMvx(scratch, Options(mode), {Program("data_race")});
      INFO(result);
      REQUIRE(result.outcome.status == 0);
      CheckFollowersKeptUp(result);
      outputs.insert(result.outcome.out);
    }
  });
  // If the outcome never varied, agreeing on it would prove nothing.
  CHECK(outputs.size() > 1);
}

TEST_CASE("a thousand threads can be alive at once") {
  CheckAgreesWithNative({Program("thousand_threads")});
}

}  // namespace
}  // namespace mvx::test
