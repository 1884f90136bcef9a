// Temporary folders, whole files, and the binaries that tests run.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace mvx::test {

// A world-readable folder that is removed with its owner, unless MVX_TEST_KEEP is set.
class TempDir {
 public:
  TempDir();
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;
  ~TempDir();

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

std::string ReadFile(const std::filesystem::path& path);
void WriteFile(const std::filesystem::path& path, std::string_view text);

// These return copies that any user can run, all in one folder: Bazel's outputs may be out of an
// ordinary user's reach. `name` is relative to tests/programs.
std::string Program(std::string_view name);
std::string Mvx();
// The same for a file in tests/data.
std::string DataFile(std::string_view name);
// The same for a file in examples.
std::string Example(std::string_view name);
// The same for a file in examples/rules.
std::string ExampleRules(std::string_view name);

}  // namespace mvx::test
