#include "mvx/base/memory_limit.h"

#include <unistd.h>

#include <catch2/catch.hpp>
#include <fstream>

namespace mvx {
namespace {

namespace fs = std::filesystem;

TEST_CASE("the tightest of the machine and the cgroups decides how much memory is left") {
  const fs::path root = fs::temp_directory_path() / ("mvx-memory-" + std::to_string(getpid()));
  const auto write = [&](const fs::path& name, const char* text) {
    fs::create_directories((root / name).parent_path());
    std::ofstream(root / name) << text;
  };
  write("proc/meminfo", "MemTotal: 99 kB\nMemAvailable: 10 kB\n");
  write("proc/self/cgroup", "4:memory:/old\n0::/slice/service\n");
  write("sys/fs/cgroup/slice/service/memory.max", "max\n");
  CHECK(available_memory(root) == 10 * 1024);

  write("sys/fs/cgroup/slice/memory.high", "5000\n");
  write("sys/fs/cgroup/slice/memory.current", "4000\n");
  write("sys/fs/cgroup/slice/memory.stat", "anon 3700\ninactive_file 200\nactive_file 100\n");
  CHECK(available_memory(root) == 1300);

  // A container sees its own group at the top.
  write("sys/fs/cgroup/memory/memory.limit_in_bytes", "900\n");
  write("sys/fs/cgroup/memory/memory.usage_in_bytes", "1000\n");
  CHECK(available_memory(root) == 0);
  fs::remove_all(root);
}

}  // namespace
}  // namespace mvx
