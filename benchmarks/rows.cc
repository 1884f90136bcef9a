#include "benchmarks/rows.h"

#include "benchmarks/idle_rows.h"
#include "benchmarks/loop_rows.h"
#include "benchmarks/promotion_row.h"
#include "benchmarks/replay_row.h"
#include "benchmarks/server_row.h"
#include "benchmarks/servers.h"

namespace mvx::bench {

std::vector<Row> AllRows(const std::filesystem::path& programs) {
  return {
      CallRow(programs, "getppid"),
      CallRow(programs, "read"),
      CallRow(programs, "write"),
      CallRow(programs, "open-close"),
      CallRow(programs, "clock_gettime"),
      CallRow(programs, "rdtsc"),
      DdRow(programs),
      StartUpRow(programs),
      ForkExecRow(programs),
      PingPongRow(programs),
      RingRow(programs),
      ServerRow(Nginx()),
      ServerRow(Lighttpd()),
      ServerRow(Redis()),
      ServerRow(Memcached()),
      ServerRow(Beanstalkd()),
      PromotionRow(),
      ReplayRow(),
      IdleRow(programs),
      MemoryRow(programs),
      ScaleRow(programs, "threads", 100),
      ScaleRow(programs, "threads", 1'000),
      ScaleRow(programs, "connections", 1'000),
      ScaleRow(programs, "connections", 10'000),
  };
}

}  // namespace mvx::bench
