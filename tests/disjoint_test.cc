// With disjoint layouts, harmless uses of addresses raise no alarm, and leaks still do.
#include <catch2/catch.hpp>
#include <set>
#include <string>

#include "tests/harness/checks.h"
#include "tests/harness/descendants.h"
#include "tests/harness/files.h"
#include "tests/harness/recording.h"

namespace mvx::test {
namespace {

// For a program whose output differs from run to run, so that a native run is no oracle.
RunResult RunWithoutDivergence(const Scratch& scratch, const Words& options, const Words& program) {
  RunResult result = RunUnderMvx(scratch, options, program);
  INFO(result);
  REQUIRE(result.outcome.status == 0);
  CheckFollowersKeptUp(result);
  return result;
}

// One write is reported, with the way out, and the leader finishes. That way out then works.
void CheckNeedsSameLayout(const Words& program) {
  InEveryMode([&](const Scratch& scratch, Mode mode) {
    RunWithoutDivergence(scratch, Options(mode, {"--layout", "same"}), program);

    const RunResult result = RunUnderMvx(scratch, Options(mode), program);
    INFO(result);
    CHECK(result.outcome.status == kDivergedStatus);
    CHECK_THAT(result.outcome.out, Catch::EndsWith("finished\n"));
    CHECK_THAT(result.outcome.err, Catch::Contains("--layout same"));
    REQUIRE(result.reports.size() == 1);
    const Json& report = result.reports.front();
    CHECK(report.at("kind") == "data");
    CHECK(report.at("leader").at("call") == "write");
    CHECK_THAT(report.at("message").get<std::string>(), Catch::Contains("--layout same"));
    CHECK(result.variant(0).at("state") == "exited");
    CHECK(AwaitDescendants());
  });
}

TEST_CASE("temporary names agree") { CheckAgreesWithNative({Program("temporary_names")}); }

TEST_CASE("OpenSSL's random bytes agree and are still random") {
  std::set<std::string> outputs;
  InEveryMode([&](const Scratch& scratch, Mode mode) {
    for (int run = 0; run < 2; ++run) {
      const RunResult result =
          RunWithoutDivergence(scratch, Options(mode), {"openssl", "rand", "-hex", "32"});
      CHECK_THAT(result.outcome.out, Catch::Matches("[0-9a-f]{64}\n"));
      CHECK(outputs.insert(result.outcome.out).second);
    }
  });
}

TEST_CASE("OpenSSL generates the same valid key in all variants") {
  const Words algorithm =
      GENERATE(Words{"ED25519"}, Words{"EC", "-pkeyopt", "ec_paramgen_curve:P-256"},
               Words{"RSA", "-pkeyopt", "rsa_keygen_bits:1024"});
  InEveryMode([&](const Scratch& scratch, Mode mode) {
    RunWithoutDivergence(
        scratch, Options(mode),
        Concat({{"openssl", "genpkey", "-out", "key.pem", "-algorithm"}, algorithm}));
    CHECK(scratch.Output({"openssl", "pkey", "-in", "key.pem", "-check", "-noout"}) ==
          "Key is valid\n");
  });
}

TEST_CASE("a pointer sent to oneself comes back as each variant's own") {
  CheckAgreesWithNative({Program("pointer_to_self")}, {.variants = GENERATE(2, 3)});
}

TEST_CASE("a pointer that stays among the run's processes is no leak") {
  const std::string way = GENERATE("pipe", "pieces", "several", "socket", "program", "memory");
  CheckAgreesWithNative({Program("passes_pointers"), way});
  const Scratch scratch;
  CheckReplays(scratch, Record(scratch, {Program("passes_pointers"), way}));
}

TEST_CASE("a printed pointer that stays in a pipeline is no leak") {
  const std::string prints = Program("prints_pointer");
  const std::string script = GENERATE_COPY(prints + " | cat | grep -c object",
                                           "for i in 1 2 3; do " + prints + " & done | wc -l",
                                           "text=$(" + prints + "); echo ${text% *}");
  CheckAgreesWithNative({"sh", "-c", script});
}

TEST_CASE("a pointer that has passed through two processes is reported, and lockstep keeps it in") {
  const Words program =
      GENERATE(Words{"sh", "-c", Program("prints_pointer") + " | cat"},
               Words{"sh", "-c", Program("prints_pointer") + " | { read -r text; echo $text; }"},
               Words{Program("passes_pointers"), "pipe", "leak"},
               Words{Program("passes_pointers"), "socket", "leak"},
               Words{Program("passes_pointers"), "program", "leak"},
               Words{Program("passes_pointers"), "memory", "leak"});
  InEveryMode([&](const Scratch& scratch, Mode mode) {
    CHECK(CheckOneReport(RunUnderMvx(scratch, Options(mode), program), 1).at("kind") == "data");
    const Outcome held =
        RunUnderMvx(scratch, Options(mode, {"--lockstep", "sensitive"}), program).outcome;
    CHECK(held.status == kDivergedStatus);
    CHECK_THAT(held.out, !Catch::Contains("0x"));
  });
}

TEST_CASE("a pointer that another process lets out is reported") {
  CheckNeedsSameLayout({Program("pointer_to_other_process")});
}

TEST_CASE("a pointer that another process lets out is reported if the sender could read it too") {
  CheckNeedsSameLayout({Program("pointer_to_other_process"), "keep-reader"});
}

TEST_CASE("an order that depends on addresses is reported") {
  CheckNeedsSameLayout({Program("address_order")});
}

TEST_CASE("threads do not hide a divergence") {
  CheckNeedsSameLayout({Program("thread_prints_pointer")});
}

TEST_CASE("a fixed-address executable is listed as not diversified and takes the fast path") {
  const std::string program =
      Program(GENERATE(as<std::string>(), "many_calls_fixed", "many_calls_static"));
  InEveryMode([&](const Scratch& scratch, Mode mode) {
    const RunResult result = RunWithoutDivergence(scratch, Options(mode), {program});
    INFO(result);
    CHECK(result.summary.at("not_diversified") == Json::array({program}));
    CheckPathTaken(result, mode);
  });
}

TEST_CASE("a position-independent executable is diversified") {
  const RunResult result = RunWithoutDivergence(Scratch(), {}, {Program("many_calls")});
  CHECK(result.summary.at("not_diversified") == Json::array());
}

}  // namespace
}  // namespace mvx::test
