// Followers get all that the leader got, and raise no alarm over what does not matter.
#include <catch2/catch.hpp>
#include <string>

#include "tests/harness/checks.h"
#include "tests/harness/files.h"

namespace mvx::test {
namespace {

TEST_CASE("randomness is the leader's") { CheckAgreesWithNative({Program("randomness")}); }

TEST_CASE("std::random_device is the leader's") {
  if (!CanTrapCpuid()) return Skip("the processor cannot trap CPUID");
  CheckAgreesWithNative({Program("random_device")});
}

TEST_CASE("clocks are the leader's") { CheckAgreesWithNative({Program("clocks")}); }

TEST_CASE("the time-stamp counter is the leader's") {
  CheckAgreesWithNative({Program("timestamp_counter")});
}

TEST_CASE("the processor number is the leader's") {
  CheckAgreesWithNative({Program("processor_number")});
}

TEST_CASE("garbage that the kernel ignores is not compared") {
  CheckAgreesWithNative({Program("garbage_arguments")});
}

TEST_CASE("unknown requests are not fatal") {
  CheckAgreesWithNative({Program("unknown_requests")});
}

TEST_CASE("epoll returns each variant's own pointers") {
  CheckAgreesWithNative({Program("epoll_pointers")}, {.variants = GENERATE(2, 3)});
}

TEST_CASE("files in /proc come from the right variant") {
  CheckAgreesWithNative({Program("proc_files")});
}

TEST_CASE("workers can share a zone") { CheckAgreesWithNative({Program("shared_zone")}); }

TEST_CASE("a file can be removed before a follower uses it") {
  CheckAgreesWithNative({Program("vanishing_files"), "remove"});
}

TEST_CASE("a file can be truncated before a follower uses it") {
  CheckAgreesWithNative({Program("vanishing_files"), "truncate"});
}

TEST_CASE("sendfile and splice move data once") {
  CheckAgreesWithNative({Program("kernel_copies")});
}

TEST_CASE("descriptors can be passed") { CheckAgreesWithNative({Program("passed_descriptors")}); }

TEST_CASE("a transfer can be larger than the ring") {
  CheckAgreesWithNative({Program("huge_transfers")});
}

TEST_CASE("bad pointers give EFAULT") { CheckAgreesWithNative({Program("bad_pointers")}); }

TEST_CASE("memory can be mapped and resized") {
  const std::string layout = GENERATE("disjoint", "same");
  CheckAgreesWithNative({Program("memory_mappings")}, {.options = {"--layout", layout}});
}

TEST_CASE("sockets work") { CheckAgreesWithNative({Program("sockets")}); }

TEST_CASE("an effect happens once") {
  const int variants = GENERATE(1, 4, 16);
  InEveryModeWithFailover([&](const Scratch& scratch, Mode mode) {
    const RunResult result =
        RunUnderMvx(scratch, Options(mode, {"--variants", std::to_string(variants)}),
                    {"sh", "-c", "echo a >> f"});
    INFO(result);
    REQUIRE(result.outcome.status == 0);
    CHECK(ReadFile(scratch.work() / "f") == "a\n");
    CheckFollowersKeptUp(result, variants);
  });
}

}  // namespace
}  // namespace mvx::test
