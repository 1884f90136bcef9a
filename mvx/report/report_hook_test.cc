#include "mvx/report/report_hook.h"

#include <sys/wait.h>

#include <catch2/catch.hpp>
#include <csignal>

namespace mvx {
namespace {

TEST_CASE("a command that outlasts its time is killed") {
  EventLoop loop;
  ReportHook hook(loop, "exec sleep", 1);
  hook.run("600");
  REQUIRE(hook.is_running());
  while (hook.is_running()) loop.run_once(std::chrono::seconds(1));
  int status = 0;
  REQUIRE(wait(&status) > 0);
  CHECK(WTERMSIG(status) == SIGKILL);
}

}  // namespace
}  // namespace mvx
