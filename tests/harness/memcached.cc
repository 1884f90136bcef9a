#include "tests/harness/memcached.h"

#include <catch2/catch.hpp>

#include "tests/harness/text.h"

namespace mvx::test {

Words Memcached::Server(const Words& options) const {
  return Concat(
      {{"memcached", "--threads=4", "--listen=127.0.0.1", "--port=" + std::to_string(port_)},
       options});
}

std::string Memcached::Client(const std::string& tool, const Words& arguments) const {
  return scratch_.Output(
      Concat({{tool, "--servers=127.0.0.1:" + std::to_string(port_)}, arguments}));
}

void Memcached::CheckServes(int requests) const {
  // The sizes of keys and values, and one set for nine gets. Without this file, memcaslap writes
  // its own into the user's real home folder.
  const std::string mix =
      scratch_.Write("mix", "key\n64 64 1\nvalue\n1024 1024 1\ncmd\n0 0.1\n1 0.9\n");
  // Its keys hold control characters, which the text protocol forbids.
  const std::string report =
      Client("memcaslap", {"--binary", "--concurrency=16", "--win_size=1k", "--verify=1",
                           "--cfg_cmd=" + mix, "--execute_number=" + std::to_string(requests)});
  INFO(report);
  REQUIRE(NumberAfter(report, "cmd_get:") > NumberAfter(report, "get_misses:"));
  REQUIRE(NumberAfter(report, "verify_failed:") == 0);
}

}  // namespace mvx::test
