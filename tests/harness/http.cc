#include "tests/harness/http.h"

#include <fmt/core.h>

#include <algorithm>
#include <catch2/catch.hpp>
#include <csignal>
#include <fstream>
#include <sstream>
#include <vector>

#include "tests/harness/text.h"

namespace mvx::test {
namespace {

// The width of a request's number, and so a lower bound on the length of its line in a log.
constexpr int kDigits = 12;

constexpr std::string_view kScript = R"(
local sent = 0

function request()
  sent = sent + 1
  return wrk.format(nil, string.format("/index.html?%012d", sent))
end

function done(summary)
  local errors = summary.errors
  io.stderr:write(string.format("%d %d %d\n", summary.requests, errors.read + errors.write,
                                errors.connect + errors.timeout + errors.status))
end
)";

}  // namespace

std::string Url(int port, std::string_view path, std::string_view scheme) {
  return fmt::format("{}://127.0.0.1:{}{}", scheme, port, path);
}

std::string Fetch(const Scratch& scratch, int port, std::string_view path) {
  return scratch.Output({"curl", "--silent", "--show-error", "--fail", Url(port, path)});
}

void CheckServesPage(const Scratch& scratch, const std::string& url, int requests,
                     const Words& ab_options) {
  const std::string report = scratch.Output(
      Concat({{"ab", "-q", "-c", "8", "-n", std::to_string(requests)}, ab_options, {url}}));
  INFO(report);
  REQUIRE(NumberAfter(report, "Complete requests:") == requests);
  REQUIRE(NumberAfter(report, "Failed requests:") == 0);
  REQUIRE(NumberAfter(report, "Document Length:") == std::ssize(kPage));
  REQUIRE_THAT(report, !Catch::Contains("Non-2xx"));
}

// One thread, because each has a script of its own and would repeat the numbers.
HttpLoad::HttpLoad(const Scratch& scratch, int port, std::chrono::seconds duration, bool keep_alive,
                   std::string_view scheme)
    : wrk_(scratch.Start(
          {"wrk", "--threads=1", fmt::format("--connections={}", kConnections),
           fmt::format("--duration={}", duration.count()),
           fmt::format("--timeout={}", kTimeLimit.count()),
           keep_alive ? "--header=Connection: keep-alive" : "--header=Connection: close",
           "--script=" + scratch.Write("load.lua", kScript), Url(port, "/", scheme)},
          duration + kTimeLimit)) {}

void HttpLoad::AwaitRequests(const std::filesystem::path& access_log, uint64_t count) {
  const uint64_t size = std::filesystem::file_size(access_log) + count * (kDigits + 1);
  wrk_.WaitUntil(fmt::format("{} more requests in the log", count),
                 [&] { return std::filesystem::file_size(access_log) >= size; });
}

LoadResult HttpLoad::Wait() {
  const Outcome outcome = wrk_.Wait();
  LoadResult result;
  std::istringstream counts(outcome.err);
  counts >> result.completed >> result.cut_off >> result.failed;
  INFO(outcome);
  REQUIRE(outcome.status == 0);
  REQUIRE(!counts.fail());
  return result;
}

LoadResult HttpLoad::Stop() {
  wrk_.Signal(SIGINT);
  return Wait();
}

void CheckLoggedOnce(const std::filesystem::path& access_log, const LoadResult& load) {
  std::vector<bool> seen;
  uint64_t logged = 0;
  uint64_t repeated = 0;
  std::ifstream log(access_log);
  for (std::string line; std::getline(log, line);) {
    // Other clients' requests have no number.
    if (std::min(line.find_first_not_of("0123456789"), line.size()) != kDigits) continue;
    const size_t number = std::stoul(line);
    if (number >= seen.size()) seen.resize(2 * number + 1);
    ++(seen[number] ? repeated : logged);
    seen[number] = true;
  }
  CHECK(repeated == 0);
  CHECK(load.completed > 0);
  CHECK(logged >= load.completed);
  // When the load ends, each connection may have one request under way.
  CHECK(logged <= load.completed + load.cut_off + HttpLoad::kConnections);
}

}  // namespace mvx::test
