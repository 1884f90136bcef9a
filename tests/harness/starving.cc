#include "tests/harness/starving.h"

#include <sched.h>

#include <catch2/catch.hpp>
#include <filesystem>
#include <string>

#include "tests/harness/descendants.h"

namespace mvx::test {

Starvation::Starvation(const Scratch& scratch, pid_t pid) {
  constexpr int kNeighbours = 6;
  SignalDescendant(pid, 0);

  cpu_set_t core;
  CPU_ZERO(&core);
  CPU_SET(sched_getcpu(), &core);
  for (int i = 0; i < kNeighbours; ++i) {
    const Process& neighbour =
        neighbours_.emplace_back(Command{.words = {"sh", "-c", "while :; do :; done"},
                                         .environment = {"PATH=/usr/bin:/bin"},
                                         .folder = scratch.work()});
    REQUIRE(sched_setaffinity(neighbour.pid(), sizeof core, &core) == 0);
  }
  const sched_param none{};
  for (const auto& task :
       std::filesystem::directory_iterator("/proc/" + std::to_string(pid) + "/task")) {
    const pid_t thread = std::stoi(task.path().filename());
    REQUIRE(sched_setaffinity(thread, sizeof core, &core) == 0);
    REQUIRE(sched_setscheduler(thread, SCHED_IDLE, &none) == 0);
  }
}

}  // namespace mvx::test
