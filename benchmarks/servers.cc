#include "benchmarks/servers.h"

#include <fmt/core.h>

#include "benchmarks/closed_loop.h"
#include "benchmarks/protocols.h"
#include "benchmarks/redis_benchmark.h"
#include "benchmarks/wrk.h"

namespace mvx::bench {
namespace {

constexpr size_t kPageBytes = 4096;

// sendfile and tcp_nopush are on as in Debian's own configuration. The temporary paths let an
// ordinary user run it.
constexpr char kNginxConfiguration[] = R"(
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

constexpr char kLighttpdConfiguration[] = R"(
server.bind = "127.0.0.1"
server.port = {}
server.document-root = "{}"
server.max-keep-alive-requests = 65535
)";

void WritePage(const ScratchDir& files) { files.Write("index.html", std::string(kPageBytes, 'x')); }

}  // namespace

Server Nginx() {
  auto prepare = [](const ScratchDir& files, uint16_t port) -> Command {
    WritePage(files);
    files.Write("nginx.conf", fmt::format(kNginxConfiguration, port));
    return {"nginx", "-p", files.path(), "-c", "nginx.conf", "-e", "stderr"};
  };
  return {"nginx", prepare, RunWrk};
}

Server Lighttpd() {
  auto prepare = [](const ScratchDir& files, uint16_t port) -> Command {
    WritePage(files);
    files.Write("lighttpd.conf", fmt::format(kLighttpdConfiguration, port, files.path().string()));
    return {"lighttpd", "-D", "-f", files.path() / "lighttpd.conf"};
  };
  // SIGINT is its graceful stop, which lets the last connections close.
  return {"lighttpd", prepare, RunWrk, SIGINT};
}

Server Redis() {
  auto prepare = [](const ScratchDir& files, uint16_t port) -> Command {
    return {"redis-server", "--bind",     "127.0.0.1", "--port", std::to_string(port),
            "--dir",        files.path(), "--save",    ""};
  };
  return {"redis", prepare, RunRedisBenchmark};
}

Server Memcached() {
  auto prepare = [](const ScratchDir&, uint16_t port) -> Command {
    // It insists on a user if root starts it, and otherwise ignores the option.
    return {"memcached", "--listen=127.0.0.1", "--port=" + std::to_string(port), "--threads=4",
            "--user=nobody"};
  };
  // It has no handler for SIGUSR2. After SIGTERM it would wait up to a second for its timers.
  return {"memcached", prepare, std::bind_front(RunClosedLoop, NextMemcachedRequest), SIGUSR2};
}

Server Beanstalkd() {
  auto prepare = [](const ScratchDir&, uint16_t port) -> Command {
    return {"beanstalkd", "-l", "127.0.0.1", "-p", std::to_string(port)};
  };
  return {"beanstalkd", prepare, std::bind_front(RunClosedLoop, NextBeanstalkdRequest)};
}

}  // namespace mvx::bench
