#include "benchmarks/scratch_dir.h"

#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <system_error>

namespace mvx::bench {

namespace fs = std::filesystem;

ScratchDir::ScratchDir() {
  // Not $TMPDIR, which may be closed to other users.
  char name[] = "/tmp/mvx-bench.XXXXXX";
  if (mkdtemp(name) == nullptr) throw std::system_error(errno, std::generic_category(), name);
  path_ = name;
  fs::permissions(path_, fs::perms::others_read | fs::perms::others_exec, fs::perm_options::add);
}

ScratchDir::~ScratchDir() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

void ScratchDir::Write(std::string_view name, std::string_view contents) const {
  const fs::path path = path_ / name;
  std::ofstream file(path);
  file << contents << std::flush;
  if (!file) throw std::system_error(errno, std::generic_category(), path);
  fs::permissions(path, fs::perms::others_read, fs::perm_options::add);
}

std::string ScratchDir::Read(std::string_view name) const {
  std::ostringstream contents;
  contents << std::ifstream(path_ / name).rdbuf();
  return contents.str();
}

}  // namespace mvx::bench
