#include "mvx/suggest/data_rules.h"

#include <fmt/core.h>

#include <catch2/catch.hpp>
#include <random>

#include "mvx/rules/rules_file.h"

namespace mvx::suggest {
namespace {

using Outputs = std::pair<std::string, std::string>;

Sample sample_of(const Outputs& outputs) {
  return Sample::of(outputs.first, outputs.second).value_or(Sample{});
}

Suggestion suggest(const std::vector<Outputs>& all, const Stream& stream = {}) {
  std::vector<Sample> samples;
  std::ranges::transform(all, std::back_inserter(samples), sample_of);
  const std::vector<Suggestion> suggestions = suggest_for_data(stream, samples);
  REQUIRE(suggestions.size() == 1);
  return suggestions.front();
}

bool covers(const Suggestion& suggestion, const Outputs& outputs, const Stream& stream = {}) {
  return Episode::of(sample_of(outputs))
      .is_covered_by(parse_rules(suggestion.rule, "it").rules, stream);
}

TEST_CASE("what an update is bound to change is recognised") {
  const auto [leaders, followers, cause] = GENERATE(table<std::string, std::string, Cause>({
      {"Server: nginx/1.29.7\r\n", "Server: nginx/1.30.0\r\n", Cause::kVersion},
      {"Debian-2+deb12u7\r\n", "Debian-2+deb12u10\r\n", Cause::kVersion},
      {"version 1.9 here", "version 1.10 here", Cause::kVersion},
      {"git_sha1:e08dbad3\n", "git_sha1:ae4d7c97\n", Cause::kBuildId},
      {"Server built: Jun 12 2025\nand so on", "Server built: Oct  3 2026\nand so on",
       Cause::kBuildDate},
      {"pid=123 ok", "pid=4567 ok", Cause::kPid},
      {"2026 12:00:59 GMT\r\n", "2026 12:01:00 GMT\r\n", Cause::kTime},
      {"uptime_in_seconds:5\r\n", "uptime_in_seconds:6\r\n", Cause::kTime},
      {"used_memory_human:900K\r\n", "used_memory_human:1.2M\r\n", Cause::kCounter},
      {"$5\r\nname:1.9.2", "$6\r\nname:1.10.0", Cause::kLength},
  }));
  CAPTURE(leaders);
  const Suggestion suggestion = suggest({{leaders, followers}});
  CHECK(suggestion.cause == cause);
  CHECK(covers(suggestion, {leaders, followers}));
}

TEST_CASE("what may be a changed answer is not") {
  const Outputs outputs = GENERATE(values<Outputs>({
      {"balance: 100\n", "balance: 999\n"},
      {"time=5 total=17\n", "time=5 total=18\n"},
      {":42\r\n", ":43\r\n"},
      {"length=5\n", "length=6\n"},
      {"price 19.99\n", "price 20.49\n"},
      {"server 10.0.0.1\n", "server 10.0.0.2\n"},
      {"due 31.12.2026\n", "due 30.12.2026\n"},
      {"at 12:00:00 GMT", "at 13:00:00 GMT"},
      {"row version: 5\n", "row version: 6\n"},
      {"md5 e08dbad3e06f3fb\n", "md5 ae4d7c971a948f0\n"},
      {"memory 0x1a00001000\n", "memory 0x2b00001000\n"},
      {"+PONG\r\n", "+PUNG\r\n"},
  }));
  CAPTURE(outputs.first);
  CHECK(suggest(std::vector(16, outputs)).cause == Cause::kUnknown);
}

TEST_CASE("a rule leaves open the numbers around it, and nothing else") {
  const Suggestion suggestion =
      suggest({{"[81] worker 7 took 12 ms\n", "[81] worker 7 took 9 ms\n"}});
  CHECK(covers(suggestion, {"[9] worker 10 took 1 ms\n", "[9] worker 10 took 200 ms\n"}));
  CHECK_FALSE(covers(suggestion, {"[9] worker 10 sold 1 ms\n", "[9] worker 10 sold 200 ms\n"}));

  const Suggestion version = suggest({{"at 17: nginx/1.29.7\n", "at 17: nginx/1.30.0\n"}});
  CHECK(covers(version, {"<p>1.29.7</p>", "<p>1.30.0</p>"}));
  CHECK_FALSE(covers(version, {"nginx/1.29.7\n", "nginx/1.31.0\n"}));
}

TEST_CASE("any number may differ in a log, but only there") {
  const Stream log{.name = "/var/log/app/12345.log"};
  const Outputs outputs{"flushed 17 pages\n", "flushed 18 pages\n"};
  const Suggestion suggestion = suggest({outputs}, log);
  CHECK(suggestion.cause == Cause::kNumberInLog);
  CHECK(covers(suggestion, outputs, {.name = "/var/log/app/678.log"}));
  CHECK_FALSE(covers(suggestion, outputs));
}

TEST_CASE("the rule for any bytes reads back, and covers them") {
  std::mt19937 random(Catch::rngSeed());
  const std::string alphabet("\"'\\{}*\r\n\t 09.-az\0\x80\xff", 19);
  const auto some_bytes = [&](std::size_t most) {
    std::string bytes(random() % most, ' ');
    for (char& byte : bytes) byte = alphabet[random() % alphabet.size()];
    return bytes;
  };
  for (int round = 0; round < 500; ++round) {
    const std::string before = some_bytes(20);
    const std::string after = some_bytes(20);
    const Outputs outputs{fmt::format("{}A{}{}", before, some_bytes(20), after),
                          fmt::format("{}B{}{}", before, some_bytes(20), after)};
    const Suggestion suggestion = suggest({outputs});
    CAPTURE(outputs.first, outputs.second, suggestion.rule);
    CHECK(covers(suggestion, outputs));
  }
}

}  // namespace
}  // namespace mvx::suggest
