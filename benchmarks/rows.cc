#include "benchmarks/rows.h"

#include "benchmarks/idle_rows.h"
#include "benchmarks/loop_rows.h"
#include "benchmarks/pgbench_row.h"
#include "benchmarks/promotion_row.h"
#include "benchmarks/replay_row.h"
#include "benchmarks/seeding_row.h"
#include "benchmarks/server_row.h"
#include "benchmarks/servers.h"
#include "benchmarks/triage_row.h"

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
      ServerRow(Nginx({.name = "nginx-copy", .uses_sendfile = false})),
      ServerRow(Nginx({.name = "nginx-64k", .page_bytes = 64 << 10, .uses_sendfile = false})),
      ServerRow(Nginx({.name = "nginx-1m", .page_bytes = 1 << 20, .uses_sendfile = false})),
      ServerRow(Nginx({.name = "nginx-tls", .page_bytes = 16 << 10, .uses_tls = true})),
      ServerRow(Nginx({.name = "nginx-proxy", .is_proxy = true})),
      ServerRow(Nginx({.name = "nginx-2-workers", .workers = 2})),
      ServerRow(Lighttpd()),
      ServerRow(Redis()),
      ServerRow(Memcached()),
      ServerRow(Beanstalkd()),
      PgbenchRow(),
      WaitRow(programs, "thread"),
      WaitRow(programs, "process"),
      WaitRow(programs, "signal"),
      SharedTableRow(programs),
      MappingsRow(programs, 6'000),
      MappingsRow(programs, 60'000),
      PromotionRow(),
      SeedingRow(100),
      SeedingRow(1000),
      ReplayRow(),
      TriageRow(programs, 1'000),
      TriageRow(programs, 10'000),
      IdleRow(programs),
      MemoryRow(programs),
      ScaleRow(programs, "threads", 100),
      ScaleRow(programs, "threads", 1'000),
      ScaleRow(programs, "connections", 1'000),
      ScaleRow(programs, "connections", 10'000),
  };
}

}  // namespace mvx::bench
