// Signals behave as they do natively, and reach every variant at the same point.
#include <catch2/catch.hpp>
#include <csignal>
#include <string>

#include "tests/harness/checks.h"
#include "tests/harness/files.h"

namespace mvx::test {
namespace {

TEST_CASE("all signals can be blocked") { CheckAgreesWithNative({Program("all_blocked")}); }

TEST_CASE("the program can handle SIGSYS and SIGSEGV") {
  CheckAgreesWithNative({Program("own_trap_handlers")});
}

TEST_CASE("faults reach their handlers") { CheckAgreesWithNative({Program("faults")}); }

TEST_CASE("handlers use the alternate stack") {
  CheckAgreesWithNative({Program("alternate_stack")});
}

TEST_CASE("a stack overflow can be caught") { CheckAgreesWithNative({Program("stack_overflow")}); }

TEST_CASE("handlers nest") { CheckAgreesWithNative({Program("nested_handlers")}); }

TEST_CASE("handlers can be left by siglongjmp") {
  CheckAgreesWithNative({Program("longjmp_from_handler")});
}

TEST_CASE("blocking calls fail or restart after a handler") {
  CheckAgreesWithNative({Program("interrupted_calls")});
}

TEST_CASE("every way of waiting for a signal works") {
  CheckAgreesWithNative({Program("waiting_for_signals")});
}

TEST_CASE("a signal just before a blocking call is not lost") {
  CheckAgreesWithNative({Program("signal_before_blocking")});
}

TEST_CASE("all variants take a signal at the same point") {
  CheckAgreesWithNative({Program("delivery_point")}, {.variants = GENERATE(2, 4)});
}

TEST_CASE("real-time signals queue") { CheckAgreesWithNative({Program("queued_signals")}); }

TEST_CASE("timers send their signals") { CheckAgreesWithNative({Program("timers")}); }

TEST_CASE("a broken pipe raises SIGPIPE") { CheckAgreesWithNative({Program("broken_pipe")}); }

TEST_CASE("a thread can cancel itself") {
  CheckAgreesWithNative(
      {Program(GENERATE(as<std::string>(), "cancellation", "cancellation_musl"))});
}

TEST_CASE("backtraces and exceptions pass through handlers") {
  CheckAgreesWithNative({Program("unwinding_from_handler")});
}

TEST_CASE("dying in every variant is no divergence") {
  CheckAgreesWithNative({Program("dies"), "fault"}, {.status = 128 + SIGSEGV});
  CheckAgreesWithNative({Program("dies"), "abort"}, {.status = 128 + SIGABRT});
  CheckAgreesWithNative({Program("dies"), "term"}, {.status = 128 + SIGTERM});
  CheckAgreesWithNative({Program("dies"), "kill"}, {.status = 128 + SIGKILL});
}

}  // namespace
}  // namespace mvx::test
