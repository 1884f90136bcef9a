#include "benchmarks/servers.h"

#include <fmt/core.h>

#include <random>

#include "benchmarks/await.h"
#include "benchmarks/closed_loop.h"
#include "benchmarks/loopback.h"
#include "benchmarks/protocols.h"
#include "benchmarks/redis_benchmark.h"
#include "benchmarks/wrk.h"

namespace mvx::bench {
namespace {

constexpr size_t kPageBytes = 4096;

// tcp_nopush is on as in Debian's own configuration. The temporary paths let an ordinary user run
// it.
constexpr char kNginxConfiguration[] = R"(
daemon off;
worker_processes {workers};
pid nginx.pid;
error_log stderr;
events {{}}
http {{
  access_log off;
  sendfile {sendfile};
  tcp_nopush on;
  keepalive_requests 1000000000;
  client_body_temp_path temp;
  fastcgi_temp_path temp;
  proxy_temp_path temp;
  scgi_temp_path temp;
  uwsgi_temp_path temp;
  root .;
  {settings}
  server {{
    listen 127.0.0.1:{port} {listening};
    location / {{ {location} }}
  }}
}}
)";

constexpr char kNginxBackend[] = R"(
  upstream backend {{
    server 127.0.0.1:{0};
    keepalive 128;
    keepalive_requests 1000000000;
  }}
  server {{ listen 127.0.0.1:{0}; }}
)";

constexpr char kLighttpdConfiguration[] = R"(
server.bind = "127.0.0.1"
server.port = {}
server.document-root = "{}"
server.max-keep-alive-requests = 65535
)";

void WritePage(const ScratchDir& files, size_t bytes = kPageBytes) {
  // Text of few letters, so that it compresses about as a page does.
  std::minstd_rand random;  // NOLINT(bugprone-random-generator-seed): each run gets the same page.
  std::string page(bytes, ' ');
  for (char& letter : page) letter = static_cast<char>('a' + random() % 8);
  files.Write("index.html", page);
}

std::string ConfigureNginx(const NginxSetup& setup, const ScratchDir& files, uint16_t port) {
  std::string settings;
  std::string location;
  if (setup.uses_tls) {
    Process({"openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
             "-nodes", "-subj", "/CN=localhost", "-keyout", files.path() / "key.pem", "-out",
             files.path() / "certificate.pem"})
        .Finish(kGrace);
    settings += "ssl_certificate certificate.pem; ssl_certificate_key key.pem;";
  }
  if (setup.is_proxy) {
    uint16_t backend = port;
    while (backend == port) backend = FreePort();
    settings += fmt::format(kNginxBackend, backend);
    location +=
        R"(proxy_pass http://backend; proxy_http_version 1.1; proxy_set_header Connection "";)";
  }
  if (setup.workers > 1) {
    settings += "limit_req_zone $binary_remote_addr zone=all:1m rate=1000000r/s;";
    location += "limit_req zone=all burst=1000000 nodelay;";
  }
  return fmt::format(kNginxConfiguration, fmt::arg("workers", setup.workers),
                     fmt::arg("sendfile", setup.uses_sendfile ? "on" : "off"),
                     fmt::arg("settings", settings), fmt::arg("port", port),
                     fmt::arg("listening", setup.uses_tls      ? "ssl"
                                           : setup.workers > 1 ? "reuseport"
                                                               : ""),
                     fmt::arg("location", location));
}

}  // namespace

Server Nginx(const NginxSetup& setup) {
  auto prepare = [setup](const ScratchDir& files, uint16_t port) -> Command {
    WritePage(files, setup.page_bytes);
    files.Write("nginx.conf", ConfigureNginx(setup, files, port));
    return {"nginx", "-p", files.path(), "-c", "nginx.conf", "-e", "stderr"};
  };
  return {setup.name, prepare, std::bind_front(RunWrk, setup.uses_tls ? "https" : "http")};
}

Server Lighttpd() {
  auto prepare = [](const ScratchDir& files, uint16_t port) -> Command {
    WritePage(files);
    files.Write("lighttpd.conf", fmt::format(kLighttpdConfiguration, port, files.path().string()));
    return {"lighttpd", "-D", "-f", files.path() / "lighttpd.conf"};
  };
  // SIGINT is its graceful stop, which lets the last connections close.
  return {"lighttpd", prepare, std::bind_front(RunWrk, "http"), SIGINT};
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
