#include "tests/harness/checks.h"

#include <algorithm>
#include <catch2/catch.hpp>
#include <cstdint>
#include <iostream>

#include "tests/harness/descendants.h"
#include "tests/harness/files.h"

namespace mvx::test {
namespace {

constexpr int kSkipStatus = 77;

uint64_t Count(const Json& variant, const char* key) { return variant.at(key).get<uint64_t>(); }

Outcome RunNatively(const Words& program, const Agreement& agreement, User user) {
  const Scratch scratch(user);
  if (agreement.prepare) agreement.prepare(scratch);
  return scratch.Run(program);
}

void CheckAgreesWith(const Outcome& native, const Words& program, const Agreement& agreement,
                     Mode mode) {
  const Scratch scratch(mode.user);
  if (agreement.prepare) agreement.prepare(scratch);
  const Words options =
      Concat({{"--variants", std::to_string(agreement.variants)}, agreement.options});
  const RunResult result = RunUnderMvx(scratch, Options(mode, options), program);
  INFO(result);

  REQUIRE(result.outcome.status == native.status);
  REQUIRE(result.outcome.out == native.out);
  REQUIRE(result.outcome.err == native.err);
  CheckFollowersKeptUp(result, agreement.variants, native.killed_by_signal ? "crashed" : "exited");
  if (!mode.rewrite) CHECK(Count(result.variant(0), "slow_calls") > 0);
  CHECK(AwaitDescendants());
}

void InEachOf(const std::vector<Mode>& modes,
              const std::function<void(const Scratch&, Mode)>& test) {
  for (const Mode mode : modes) {
    INFO("mode: " << mode);
    test(Scratch(mode.user), mode);
  }
}

}  // namespace

void Skip(std::string_view reason) {
  std::cout << "SKIPPED: " << Catch::getResultCapture().getCurrentTestName() << ": " << reason
            << '\n';
}

bool CanTrapCpuid() { return ReadFile("/proc/cpuinfo").find("cpuid_fault") != std::string::npos; }

void InEveryMode(const std::function<void(const Scratch&, Mode)>& test) { InEachOf(Modes(), test); }

void AsEachUser(const std::function<void(const Scratch&)>& test) {
  for (const Mode mode : Modes()) {
    INFO("mode: " << mode);
    if (mode.rewrite) test(Scratch(mode.user));
  }
}

void InEveryModeWithFailover(const std::function<void(const Scratch&, Mode)>& test) {
  InEachOf(ModesWithFailover(), test);
}

void CheckAgreesWithNative(const Words& program, const Agreement& agreement) {
  for (const Mode mode : agreement.modes) {
    INFO("mode: " << mode);
    const Outcome native = RunNatively(program, agreement, mode.user);
    if (native.status == kSkipStatus) {
      Skip(native.out.substr(0, native.out.find('\n')));
      return;
    }
    {
      INFO("natively: " << native);
      REQUIRE(native.status == agreement.status);
      REQUIRE(!native.out.empty());
    }
    CheckAgreesWith(native, program, agreement, mode);
  }
}

void CheckFollowersKeptUp(const RunResult& result, int variants, std::string_view state) {
  REQUIRE(result.summary.is_object());
  CHECK(result.summary.at("divergences") == 0);
  CHECK(result.reports.empty());
  REQUIRE(result.summary.at("variants").size() == static_cast<size_t>(variants));
  const uint64_t calls = Count(result.variant(0), "calls");
  CHECK(calls > 0);
  for (int id = 0; id < variants; ++id) {
    CAPTURE(id);
    const Json& variant = result.variant(id);
    CHECK(variant.at("state").get<std::string>() == state);
    CHECK(Count(variant, "lag") == 0);
    CHECK(Count(variant, "calls") == calls);
  }
}

void CheckAllAgreed(const RunResult& result, int status) {
  INFO(result);
  REQUIRE(result.outcome.status == status);
  CHECK(result.outcome.err.empty());
  REQUIRE(result.summary.is_object());
  CHECK(result.summary.at("divergences") == 0);
  CHECK(result.reports.empty());
  REQUIRE(result.summary.at("variants").size() > 1);
  CHECK(Count(result.variant(1), "bytes_compared") > 0);
  for (const Json& variant : result.summary.at("variants")) {
    CHECK(variant.at("state") == "exited");
    CHECK(Count(variant, "lag") == 0);
  }
  CHECK(AwaitDescendants());
}

Json CheckOneReport(const RunResult& result, int variant, int status) {
  INFO(result);
  CHECK(result.outcome.status == status);
  CHECK_THAT(result.outcome.err, Catch::StartsWith("mvx:"));
  REQUIRE(result.summary.is_object());
  CHECK(result.summary.at("divergences") == 1);
  REQUIRE(result.reports.size() == 1);
  CHECK(result.reports.front().at("variant") == variant);
  CHECK(AwaitDescendants());
  return result.reports.front();
}

void CheckPathTaken(const RunResult& result, Mode mode) {
  for (const Json& variant : result.summary.at("variants")) {
    const uint64_t calls = Count(variant, "calls");
    const uint64_t slow_calls = Count(variant, "slow_calls");
    CAPTURE(calls, slow_calls);
    CHECK((slow_calls * 100 < calls) == mode.rewrite);
  }
}

void CheckCleanEnd(MvxRun& run, Mode mode) {
  const RunResult result = run.Wait();
  INFO(result);
  CHECK(result.outcome.status == 0);
  CHECK(result.outcome.err.empty());
  CheckFollowersKeptUp(result);
  CheckPathTaken(result, mode);
}

void CheckOneMvxLine(const std::string& text) {
  CHECK_THAT(text, Catch::StartsWith("mvx:") && Catch::EndsWith("\n"));
  CHECK(std::count(text.begin(), text.end(), '\n') == 1);
}

void CheckRefusal(const Outcome& outcome, int status) {
  INFO(outcome);
  CHECK(outcome.status == status);
  CHECK(outcome.out.empty());
  CheckOneMvxLine(outcome.err);
}

}  // namespace mvx::test
