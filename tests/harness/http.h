// Clients for a web server on loopback.
#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

#include "tests/harness/process.h"
#include "tests/harness/scratch.h"

namespace mvx::test {

// What the servers under test serve as /index.html.
inline const std::string kPage = "<p>" + std::string(600, 'x') + "</p>\n";

std::string Url(int port, std::string_view path, std::string_view scheme = "http");

// Returns the body of a successful GET, and throws otherwise.
std::string Fetch(const Scratch& scratch, int port, std::string_view path);

// Has ab make this many requests, several at a time. Each must succeed with a body of kPage's size.
void CheckServesPage(const Scratch& scratch, const std::string& url, int requests,
                     const Words& ab_options = {"-k"});

struct LoadResult {
  uint64_t completed = 0;
  // Requests whose connection was closed under them.
  uint64_t cut_off = 0;
  // Refused connections, time-outs and error statuses.
  uint64_t failed = 0;
};

// wrk, asking for /index.html?N with a new N each time. For the functions that take `access_log`,
// the server must write a line for each request that starts with N.
class HttpLoad {
 public:
  static constexpr int kConnections = 16;

  HttpLoad(const Scratch& scratch, int port, std::chrono::seconds duration, bool keep_alive,
           std::string_view scheme = "http");

  // Waits until the log has grown by about this many requests.
  void AwaitRequests(const std::filesystem::path& access_log, uint64_t count);

  // Waits for the duration to pass.
  LoadResult Wait();
  // Ends the load now.
  LoadResult Stop();

 private:
  Process wrk_;
};

// Every request that completed is in the log, and none is there twice.
void CheckLoggedOnce(const std::filesystem::path& access_log, const LoadResult& load);

}  // namespace mvx::test
