#include "tests/harness/packages.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <catch2/catch.hpp>
#include <chrono>
#include <cstdlib>
#include <sstream>

#include "tests/harness/checks.h"
#include "tests/harness/files.h"

namespace mvx::test {
namespace {

namespace fs = std::filesystem;

constexpr std::chrono::seconds kDownloadTimeLimit{120};

fs::path Store() {
  if (const char* chosen = std::getenv("MVX_TEST_BUILDS")) return chosen;
  static const TempDir folder;
  return folder.path();
}

// Runs as whoever started the tests and in their environment, which may name a proxy.
Outcome RunTool(const Words& words, const fs::path& folder = "/") {
  Words environment;
  for (char** variable = environ; *variable != nullptr; ++variable) {
    environment.emplace_back(*variable);
  }
  // micromamba keeps a list of its environments there.
  std::erase_if(environment, [](const std::string& word) { return word.starts_with("HOME="); });
  environment.push_back("HOME=" + Store().string());
  Process tool({.words = words,
                .environment = environment,
                .folder = folder,
                .user = User::kRoot,
                .time_limit = kDownloadTimeLimit});
  tool.CloseInput();
  return tool.Wait();
}

std::string ToolOutput(const Words& words, const fs::path& folder = "/") {
  const Outcome outcome = RunTool(words, folder);
  INFO(outcome);
  REQUIRE(outcome.status == 0);
  return outcome.out;
}

// Newest first.
Words DebianVersions(const std::string& package) {
  Words versions;
  std::istringstream lines(ToolOutput({"apt-cache", "madison", package}));
  for (std::string line; std::getline(lines, line);) {
    std::string name;
    std::string bar;
    std::string version;
    std::istringstream(line) >> name >> bar >> version;
    if (line.ends_with(" Packages") && std::ranges::count(versions, version) == 0) {
      versions.push_back(version);
    }
  }
  return versions;
}

fs::path Unpack(const Words& packages, const std::string& version, const std::string& age) {
  fs::path folder = Store() / fmt::format("{}-{}", packages.front(), age);
  const fs::path stamp = folder / "version";
  if (fs::exists(stamp) && ReadFile(stamp) == version) return folder;

  fs::create_directories(folder);
  for (const std::string& package : packages) {
    const TempDir downloads;
    ToolOutput({"apt-get", "download", fmt::format("{}={}", package, version)}, downloads.path());
    for (const auto& archive : fs::directory_iterator(downloads.path())) {
      ToolOutput({"dpkg-deb", "-x", archive.path(), folder});
    }
  }
  WriteFile(stamp, version);
  return folder;
}

fs::path Install(const std::string& package, const std::string& series) {
  fs::path folder = Store() / fmt::format("{}-{}", package, series);
  if (fs::exists(folder / "bin" / package)) return folder;
  ToolOutput({"micromamba", "create", "--yes", "--quiet", "--root-prefix", Store() / "micromamba",
              "--prefix", folder, "--override-channels", "--channel", "conda-forge",
              fmt::format("{}={}", package, series)});
  return folder;
}

}  // namespace

std::optional<Builds> FetchFromDebian(const Words& packages) {
  const Words versions = DebianVersions(packages.front());
  if (versions.size() < 2) {
    const std::string reason = fmt::format("apt offers {} version of {}",
                                           versions.empty() ? "no" : "only one", packages.front());
    WARN(reason);
    Skip(reason);
    return std::nullopt;
  }
  return Builds{Unpack(packages, versions.back(), "old"),
                Unpack(packages, versions.front(), "new")};
}

std::optional<Builds> FetchFromCondaForge(const std::string& package, const std::string& older,
                                          const std::string& newer) {
  if (RunTool({"sh", "-c", "command -v micromamba"}).status != 0) {
    Skip("micromamba is missing");
    return std::nullopt;
  }
  return Builds{Install(package, older), Install(package, newer)};
}

}  // namespace mvx::test
