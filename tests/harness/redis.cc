#include "tests/harness/redis.h"

#include <catch2/catch.hpp>

#include "tests/harness/text.h"

namespace mvx::test {

Words Redis::Server(const Words& options) const {
  return Concat({{"redis-server", "--bind", "127.0.0.1", "--port", std::to_string(port_)},
                 {"--save", "", "--logfile", "redis.log"},
                 options});
}

void Redis::AwaitReady(Process& server) const {
  AwaitListening(server, port_);
  server.WaitUntil("Redis to load its data", [&] { return Ask({"ping"}) == "PONG"; });
}

std::string Redis::Ask(const Words& command) const {
  std::string reply =
      scratch_.Output(Concat({{"redis-cli", "-p", std::to_string(port_)}, command}));
  if (reply.ends_with('\n')) reply.pop_back();
  return reply;
}

void Redis::Increment(int times) const {
  scratch_.Output({"redis-benchmark", "-q", "-p", std::to_string(port_), "-n",
                   std::to_string(times), "incr", kCounter});
}

void Redis::CheckSavesInBackground(Process& server) const {
  REQUIRE(Ask({"bgsave"}) == "Background saving started");
  std::string info;
  server.WaitUntil("the end of BGSAVE", [&] {
    info = Ask({"info", "persistence"});
    return NumberAfter(info, "rdb_bgsave_in_progress:") == 0;
  });
  REQUIRE_THAT(info, Catch::Contains("rdb_last_bgsave_status:ok"));
}

}  // namespace mvx::test
