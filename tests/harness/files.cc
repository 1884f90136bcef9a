#include "tests/harness/files.h"

#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <sstream>
#include <stdexcept>
#include <system_error>

namespace mvx::test {
namespace {

namespace fs = std::filesystem;

constexpr fs::perms kOpenToAll{0755};

std::string Stage(const fs::path& source) {
  static const TempDir folder;
  const fs::path copy = folder.path() / source.filename();
  if (!fs::exists(copy)) {
    fs::copy_file(source, copy);
    fs::permissions(copy, kOpenToAll);
  }
  return copy;
}

}  // namespace

TempDir::TempDir() {
  // Not TEST_TMPDIR: other users cannot enter it, and it is too long for the path of a socket.
  std::string name = "/tmp/mvx-test-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) {
    throw std::system_error(errno, std::generic_category(), name);
  }
  path_ = fs::canonical(name);
  fs::permissions(path_, kOpenToAll);
}

TempDir::~TempDir() {
  if (std::getenv("MVX_TEST_KEEP") != nullptr) {
    std::cout << "kept " << path_.string() << '\n';
    return;
  }
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

std::string ReadFile(const fs::path& path) {
  const std::ifstream file(path);
  if (!file) throw std::runtime_error("cannot read " + path.string());
  std::ostringstream text;
  text << file.rdbuf();
  return text.str();
}

void WriteFile(const fs::path& path, std::string_view text) {
  std::ofstream file(path);
  if (!(file << text << std::flush)) throw std::runtime_error("cannot write " + path.string());
}

// Bazel starts a test at the root of its runfiles.
std::string Program(std::string_view name) { return Stage(fs::path("tests/programs") / name); }

std::string DataFile(std::string_view name) { return Stage(fs::path("tests/data") / name); }

std::string Example(std::string_view name) { return Stage(fs::path("examples") / name); }

std::string ExampleRules(std::string_view name) { return Stage(fs::path("examples/rules") / name); }

std::string Mvx() {
  const char* chosen = std::getenv("MVX_TEST_BINARY");
  return Stage(chosen != nullptr ? chosen : "mvx/mvx");
}

}  // namespace mvx::test
