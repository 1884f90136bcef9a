// Flow policies that are derived from binaries, without training.
#include <dlfcn.h>
#include <elf.h>
#include <fmt/core.h>

#include <catch2/catch.hpp>
#include <cstring>
#include <filesystem>
#include <string>

#include "tests/harness/checks.h"
#include "tests/harness/files.h"
#include "tests/harness/nginx.h"

namespace mvx::test {
namespace {

namespace fs = std::filesystem;
using Catch::Contains;

const std::string kPolicy = "policy.json";
const Words kEnforce = {"--variants", "1", "--flow", kPolicy};

Words ExtractCommand(const Words& arguments) {
  return Concat({{Mvx(), "flow", "extract", "-o", kPolicy}, arguments});
}

void CheckAdmitted(const Scratch& scratch, const Words& program) {
  const Outcome native = scratch.Run(program);
  const RunResult result = RunUnderMvx(scratch, kEnforce, program);
  INFO(result);
  CHECK(result.outcome.status == native.status);
  CHECK(result.outcome.out == native.out);
  CHECK(result.reports.empty());
}

TEST_CASE("an extracted policy admits each kind of binary, and each way to leave a function") {
  Program("liborigin.so");
  const std::string program =
      Program(GENERATE("startup", "startup_fixed", "startup_static", "startup_static_pie",
                       "startup_musl", "startup_musl_static", "origin", "cancellation",
                       "cancellation_musl", "unwinding_from_handler"));
  const Scratch scratch;
  scratch.Output(ExtractCommand({program}));
  CheckAdmitted(scratch, {program});
}

TEST_CASE("an extracted policy admits error paths, and the name service") {
  const Scratch scratch;
  scratch.Output(ExtractCommand({"cp", "id", "ls"}));
  scratch.Write("file", "text");
  for (const Words& command :
       {Words{"ls", "-l", "file", "missing"}, Words{"cp", "-p", "file", "/dev/full"},
        Words{"id", "no-such-user"}, Words{"id", "root"}})
    CheckAdmitted(scratch, command);
}

TEST_CASE("an extracted policy admits nginx with TLS and a reload") {
  const Scratch scratch;
  scratch.Output(ExtractCommand({"nginx"}));
  NginxSite site(scratch, "https");
  MvxRun run(scratch, {"--flow", kPolicy}, Nginx(scratch));
  site.AwaitReady(run);
  CHECK_THAT(site.Fetch("/missing"), Contains("404"));
  site.Reload(run);
  CheckNginxQuitsInAllVariants(scratch, run);
}

TEST_CASE("an extracted policy stops a hijacked function pointer that leads to execve") {
  const Scratch scratch;
  const std::string program = Example("hijackable_sums");
  const auto distance = static_cast<char*>(dlsym(RTLD_NEXT, "execve")) -
                        static_cast<char*>(dlsym(RTLD_NEXT, "strtol"));
  const std::string attack = fmt::format("4 {}\n0 /bin/uname\n", distance);
  const auto run = [&](const Words& options, const std::string& input) {
    MvxRun started(scratch, options, {program});
    started.process().Send(input);
    started.process().CloseInput();
    return started.Wait();
  };
  REQUIRE(run({"--variants", "1"}, attack).outcome.out == "Linux\n");

  // The policy knows the program that the attacker runs, so only the call itself can be at fault.
  scratch.Output(ExtractCommand({program, "/bin/uname"}));
  CHECK(run(kEnforce, "1 40\n1 2\n").outcome.out == "0 42 0 0\n");
  const RunResult result = run(kEnforce, attack);
  INFO(result);
  CHECK(result.outcome.status == kDivergedStatus);
  CHECK(result.outcome.out.empty());
  REQUIRE(result.reports.size() == 1);
  CHECK(result.reports[0].at("leader").at("call") == "execve");
}

TEST_CASE("a library that is opened is covered once it is named, or learned") {
  const Scratch scratch;
  const std::string library = Program("libown_call.so");
  const Words program = {Program("opens_by_name"), library};
  scratch.Output(ExtractCommand({program[0]}));
  CHECK_THAT(scratch.Output({Mvx(), "flow", "show", kPolicy}),
             Contains("widened") && Contains("dlopen is called"));
  CHECK(RunUnderMvx(scratch, kEnforce, program).outcome.status == kDivergedStatus);
  fs::remove_all(scratch.state() / "mvx");

  SECTION("named") { scratch.Output(ExtractCommand({"--dlopen", library, program[0]})); }
  SECTION("learned") {
    scratch.Output(Concat({{Mvx(), "flow", "learn", "-o", kPolicy, "--"}, program}));
  }
  CheckAdmitted(scratch, program);
  CHECK_THAT(scratch.Output({Mvx(), "flow", "show", kPolicy}), Contains("dlopen is called"));
}

TEST_CASE("a binary that cannot be analysed is refused with the cause") {
  const Scratch scratch;
  const std::string whole = ReadFile(Program("startup"));
  const auto with_header = [&](auto change) {
    Elf64_Ehdr header{};
    std::memcpy(&header, whole.data(), sizeof header);
    change(header);
    return std::string(reinterpret_cast<const char*>(&header), sizeof header) +
           whole.substr(sizeof header);
  };
  const std::pair<std::string, std::string> cases[] = {
      {"", "not an ELF file"},
      {"#!/bin/sh\n", "script"},
      {whole.substr(0, 20), "damaged"},
      {whole.substr(0, whole.size() / 2), "damaged"},
      {ReadFile(Program("exit_32_bit")), "not for x86-64"},
      {with_header([](Elf64_Ehdr& header) { header.e_type = ET_REL; }), "neither an executable"},
      {ReadFile(Program("origin")), "liborigin.so"},
  };
  for (const auto& [contents, cause] : cases) {
    const Outcome outcome = scratch.Run(ExtractCommand({scratch.Write("program", contents, 0755)}));
    CheckRefusal(outcome);
    CHECK_THAT(outcome.err, Contains(cause));
  }
  CheckRefusal(scratch.Run(ExtractCommand({"--dlopen", "libmissing.so", "true"})));
  CheckRefusal(scratch.Run(ExtractCommand({})));
  CHECK(!fs::exists(scratch.work() / kPolicy));

  const std::string program = scratch.Write("program", whole, 0755);
  CheckRefusal(scratch.Run({Mvx(), "flow", "extract", "-o", program, program}));
  CHECK(ReadFile(program) == whole);
}

}  // namespace
}  // namespace mvx::test
