#include "benchmarks/nginx.h"

#include <fmt/core.h>

#include <csignal>
#include <string>

#include "benchmarks/await.h"
#include "benchmarks/loopback.h"
#include "benchmarks/scratch_dir.h"
#include "benchmarks/subject.h"
#include "benchmarks/wrk.h"

namespace mvx::bench {
namespace {

constexpr size_t kPageBytes = 4096;

// sendfile and tcp_nopush are on as in Debian's own configuration. The temporary paths let an
// ordinary user run it.
constexpr char kConfiguration[] = R"(
daemon off;
worker_processes 1;
pid nginx.pid;
error_log stderr;
events {{}}
http {{
  access_log off;
  sendfile on;
  tcp_nopush on;
  keepalive_requests 1000000000;
  client_body_temp_path temp;
  fastcgi_temp_path temp;
  proxy_temp_path temp;
  scgi_temp_path temp;
  uwsgi_temp_path temp;
  server {{
    listen 127.0.0.1:{};
    root .;
  }}
}}
)";

}  // namespace

double MeasureNginx(const Column& column, std::chrono::seconds duration) {
  const ScratchDir prefix;
  const uint16_t port = FreePort();
  prefix.Write("nginx.conf", fmt::format(kConfiguration, port));
  prefix.Write("index.html", std::string(kPageBytes, 'x'));

  const Subject nginx(column, {"nginx", "-p", prefix.path(), "-c", "nginx.conf", "-e", "stderr"});
  AwaitListening(nginx.process(), port);
  const double throughput = RunWrk(port, duration);
  nginx.process().Signal(SIGTERM);
  nginx.Finish(kGrace);
  return throughput;
}

}  // namespace mvx::bench
