// An AppArmor profile that is attached to a program's path confines it under mvx too.
#include <fmt/core.h>
#include <unistd.h>

#include <catch2/catch.hpp>
#include <filesystem>
#include <fstream>
#include <string>

#include "tests/harness/checks.h"
#include "tests/harness/files.h"

namespace mvx::test {
namespace {

constexpr const char* kParser = "/sbin/apparmor_parser";

bool CanLoadProfiles() {
  std::string enabled;
  std::ifstream("/sys/module/apparmor/parameters/enabled") >> enabled;
  return enabled == "Y" && access("/sys/kernel/security/apparmor/.replace", W_OK) == 0 &&
         AmRoot() && std::filesystem::exists(kParser);
}

// A profile for one program, which is loaded while this lives. As a real one would, it allows what
// the program needs and nothing for mvx's sake.
class Profile {
 public:
  explicit Profile(const std::string& program) {
    WriteFile(file_, fmt::format(R"(
      abi <abi/3.0>,
      include <tunables/global>
      profile {0} {1} {{
        include <abstractions/base>
        {1} mr,
        @{{PROC}}/@{{pid}}/attr/current r,
        /tmp/**/allowed r,
        deny /tmp/**/denied r,
      }}
)",
                                 name_, program));
    const Outcome loading = RunParser("--add");
    INFO(loading);
    REQUIRE(loading.status == 0);
  }
  Profile(const Profile&) = delete;
  Profile& operator=(const Profile&) = delete;
  ~Profile() { RunParser("--remove"); }

  const std::string& name() const { return name_; }

 private:
  Outcome RunParser(const std::string& action) const {
    // Under emulation, compiling a profile takes a while.
    return Process({.words = {kParser, action, "--skip-cache", file_},
                    .environment = {},
                    .folder = folder_.path(),
                    .user = User::kRoot,
                    .time_limit = 4 * kTimeLimit})
        .Wait();
  }

  TempDir folder_;
  std::string name_ = folder_.path().filename();
  std::string file_ = folder_.path() / "profile";
};

void MakeFiles(const Scratch& scratch) {
  for (const char* name : {"allowed", "denied"}) scratch.Write(name, "text");
}

TEST_CASE("an AppArmor profile confines the program that it is attached to") {
  if (!CanLoadProfiles()) {
    Skip("it needs root, apparmor_parser and a kernel with AppArmor, as in ./dev test-vm");
    return;
  }
  const Words direct = {Program("reads_under_profile"), "allowed", "denied"};
  // The shell is not confined, either before or after.
  const Words from_shell =
      Concat({{"sh", "-c", R"(cat denied && "$@" && cat denied && exec "$@")", "sh"}, direct});
  const Profile profile(direct.front());
  {
    const Scratch scratch;
    MakeFiles(scratch);
    const std::string confined =
        fmt::format("profile: {} (enforce)\nallowed: readable\ndenied: EACCES\n", profile.name());
    const std::string twice = confined + confined;
    REQUIRE(scratch.Output(direct) == twice);
    REQUIRE(scratch.Output(from_shell) == "text" + twice + "text" + twice);
  }
  CheckAgreesWithNative(direct, {.prepare = MakeFiles});
  CheckAgreesWithNative(from_shell, {.prepare = MakeFiles});
}

}  // namespace
}  // namespace mvx::test
