// How each server is configured and loaded.
#pragma once

#include "benchmarks/server_row.h"

namespace mvx::bench {

// One worker serves a 4 KiB file over keep-alive connections.
Server Nginx();
Server Lighttpd();

// Clients get one small value. memcached has four worker threads.
Server Redis();
Server Memcached();

// Clients put, reserve and delete jobs. Each of the three is a request.
Server Beanstalkd();

}  // namespace mvx::bench
