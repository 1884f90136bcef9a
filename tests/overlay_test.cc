// A follower that runs a whole set of unpacked packages.
#include <catch2/catch.hpp>
#include <filesystem>
#include <string>

#include "tests/harness/checks.h"
#include "tests/harness/files.h"

namespace mvx::test {
namespace {

namespace fs = std::filesystem;

// A shell that runs each line of its input, and an overlay for it.
class Packages {
 public:
  explicit Packages(User user = User::kOrdinary) : scratch(user) {}

  // Where the overlay has a path of the machine's.
  fs::path Own(const fs::path& usual) const {
    fs::path path = scratch.work() / "new" / usual.relative_path();
    fs::create_directories(path.parent_path());
    return path;
  }

  // Returns the usual path.
  std::string Add(const std::string& name, const std::string& older,
                  const std::string& newer) const {
    const fs::path usual = scratch.work() / name;
    if (!older.empty()) scratch.Write(name, older, 0755);
    WriteFile(Own(usual), newer);
    fs::permissions(Own(usual), fs::perms{0755});
    return usual;
  }

  void Start(const Words& options) {
    run.emplace(scratch, options,
                Words{"sh", "-c", "while read -r line; do eval \"$line\"; echo done; done"});
  }

  std::string Ask(const std::string& command) {
    run->process().Send(command + "\n");
    return run->process().ReadUntil("done\n");
  }

  RunResult End() {
    run->process().CloseInput();
    return run->Wait();
  }

  const Scratch scratch;
  std::optional<MvxRun> run;
};

const Words kOverlay = {"--overlay", "new"};

TEST_CASE("an overlay has its own programs, libraries, data and links at the usual paths") {
  for (const Mode mode : ModesWithFailover()) {
    CAPTURE(mode);
    Packages packages(mode.user);
    const fs::path work = packages.scratch.work();
    const std::string helper =
        packages.Add("helper", "#!/bin/sh\necho $0\n", "#!/bin/sh\n\necho $0\n");
    const std::string data = packages.Add("data", "old\n", "new\n");
    const std::string extra = packages.Add("extra", "", "only new\n");
    fs::create_symlink("extra", packages.Own(work / "link"));
    // The machine has the first two in /usr, through links.
    for (const char* file : {"/bin/readlink", "/lib/x86_64-linux-gnu/libc.so.6",
                             "/lib/x86_64-linux-gnu/ld-linux-x86-64.so.2"})
      fs::copy_file(file, packages.Own(file));
    packages.Start(Options(mode, kOverlay));

    CHECK(packages.Ask(helper) == helper + "\n");
    packages.run->Promote(1);
    CHECK(packages.Ask("./helper") == "./helper\n");
    packages.scratch.Output({Mvx(), "drop", "0"});
    CHECK(packages.Ask("cat data link; readlink link") == "new\nonly new\nextra\n");
    CHECK(packages.Ask("ls -d ex* li* da*") == "data\nextra\nlink\n");
    CHECK_THAT(packages.Ask("readlink /proc/self/exe"), Catch::Matches("(/usr)?/bin/readlink\n"));
    CHECK(packages.Ask("echo written >data; cat data") == "written\n");

    const RunResult result = packages.End();
    INFO(result);
    CHECK(result.outcome.status == 0);
    CHECK(ReadFile(packages.Own(data)) == "new\n");
    CHECK_THAT(result.variant(1).at("files_used").get<Words>(),
               Catch::UnorderedEquals(Words{helper, data, extra, fs::canonical("/bin/readlink"),
                                            fs::canonical("/lib/x86_64-linux-gnu/libc.so.6"),
                                            fs::canonical("/lib64/ld-linux-x86-64.so.2")}));
  }
}

TEST_CASE("what an overlay's helper does differently is reported") {
  Packages packages;
  packages.Add("helper", "#!/bin/sh\necho old\n", "#!/bin/sh\necho new\n");
  packages.Start(Concat({kOverlay, {"--failover", GENERATE("on", "off")}}));
  CHECK(packages.Ask("./helper") == "old\n");
  CHECK(CheckOneReport(packages.End(), 1).at("kind") == "data");
}

TEST_CASE("an overlay leaves the machine's configuration as it is") {
  Packages packages;
  packages.Add("helper", "#!/bin/sh\n", "#!/bin/sh\n\n");
  WriteFile(packages.Own("/etc/passwd"), "the package's\n");
  packages.Start(kOverlay);
  packages.Ask("./helper");
  packages.run->Promote(1);
  CHECK(packages.Ask("cat /etc/passwd") == ReadFile("/etc/passwd"));
  CheckAllAgreed(packages.End());
}

TEST_CASE("installing the packages of an overlay disturbs nothing") {
  Packages packages;
  const std::string newer = "#!/bin/sh\n\nopenssl rand 8 | wc -c\n";
  const std::string helper = packages.Add("helper", "#!/bin/sh\nopenssl rand 8 | wc -c\n", newer);
  const auto install = [&](const std::string& text) {
    fs::rename(packages.scratch.Write("helper.new", text, 0755), helper);
  };
  packages.Start(kOverlay);
  CHECK(packages.Ask(helper) == "8\n");
  packages.run->Promote(1);
  install(newer);
  fs::remove_all(packages.scratch.work() / "new");
  CHECK(packages.Ask(helper) == "8\n");
  packages.run->Promote(0);
  packages.run->Promote(1);
  install("#!/bin/sh\necho a later update\n");
  CHECK(packages.Ask(helper) == "a later update\n");
  CheckAllAgreed(packages.End());
}

TEST_CASE("a build that has used none of its files is an error, and cannot be promoted") {
  Packages packages;
  const std::string unused = packages.Add("unused", "old", "new");
  packages.Start(GENERATE(true, false) ? kOverlay : Words{"--replace", unused + "=/bin/true"});
  packages.Ask("test -e unused");
  const Outcome refusal = packages.scratch.Run({Mvx(), "promote", "1"});
  CheckRefusal(refusal);
  CHECK_THAT(refusal.err, Catch::Contains("tested nothing"));
  const RunResult result = packages.End();
  CHECK(result.outcome.status == kFailureStatus);
  CheckOneMvxLine(result.outcome.err);
}

TEST_CASE("an overlay that is unpacked later can join a run and replay it") {
  Packages packages;
  packages.scratch.Write("helper", "#!/bin/sh\nopenssl rand -hex 8\n", 0755);
  packages.Start({"--variants", "1", "--record", "run.mvx"});
  const std::string answer = packages.Ask("./helper");
  // Its random generator has to be found, though the file is newer than the run.
  const fs::path library = "/usr/lib/x86_64-linux-gnu/libcrypto.so.3";
  fs::copy_file(library, packages.Own(library));
  packages.scratch.Output(Concat({{Mvx(), "join"}, kOverlay}));
  CHECK(packages.run->Status().at("variants").at(1).at("files_used") == Words{library});
  CheckAllAgreed(packages.End());
  CHECK(packages.scratch.Output(Concat({{Mvx(), "replay", "run.mvx"}, kOverlay})) ==
        answer + "done\n");
}

TEST_CASE("an overlay must be a folder with something in it") {
  const Scratch scratch;
  fs::create_directory(scratch.work() / "empty");
  CheckRefusal(scratch.Run(
      {Mvx(), "run", "--overlay", GENERATE("missing", "empty", "/bin/sh", "/"), "--", "echo"}));
}

}  // namespace
}  // namespace mvx::test
