// Downloads two versions of real software, for trials of an update.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "tests/harness/process.h"

namespace mvx::test {

// Folders that any user can read, with names of equal length. They last until the tests end. If
// MVX_TEST_BUILDS names a folder they lie in that, and later runs use them again.
struct Builds {
  std::filesystem::path older;
  std::filesystem::path newer;
};

// Unpacks the oldest and the newest version that apt lists of the first package, each with the same
// version of the others. If it lists fewer than two, skips the test case and returns nothing.
std::optional<Builds> FetchFromDebian(const Words& packages);

// Installs the newest of each series, such as 7.0. Without micromamba, skips the test case and
// returns nothing.
std::optional<Builds> FetchFromCondaForge(const std::string& package, const std::string& older,
                                          const std::string& newer);

}  // namespace mvx::test
