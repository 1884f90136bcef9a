// How each server is configured and loaded.
#pragma once

#include "benchmarks/server_row.h"

namespace mvx::bench {

// One worker serves a 4 KiB file over keep-alive connections.
struct NginxSetup {
  std::string name = "nginx";
  size_t page_bytes = 4096;
  bool uses_sendfile = true;
  bool uses_tls = false;
  bool is_proxy = false;  // It fetches each reply from a second listener of its own.
  int workers = 1;        // Several share a zone of `limit_req`, which each request updates.
};

Server Nginx(const NginxSetup& setup = {});
Server Lighttpd();

// Clients get one small value. memcached has four worker threads.
Server Redis();
Server Memcached();

// Clients put, reserve and delete jobs. Each of the three is a request.
Server Beanstalkd();

}  // namespace mvx::bench
