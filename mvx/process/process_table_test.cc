#include "mvx/process/process_table.h"

#include <sys/wait.h>
#include <unistd.h>

#include <catch2/catch.hpp>
#include <chrono>
#include <optional>

namespace mvx {
namespace {

TEST_CASE("a process that is gone before it is added stays known until its end is told") {
  const pid_t child = fork();
  if (child == 0) _exit(0);
  REQUIRE(waitpid(child, nullptr, 0) == child);

  EventLoop loop;
  std::optional<ProcessId> ended;
  ProcessTable table(loop, [&](ProcessId process) { ended = process; });
  table.add({child, 1, 7}, std::nullopt);
  CHECK(table.find(child));
  CHECK_FALSE(ended);

  loop.run_once(std::chrono::minutes(1));
  CHECK(ended.value_or(ProcessId{}).slot == 7);
  table.remove(child);
  CHECK(table.empty());
}

}  // namespace
}  // namespace mvx
