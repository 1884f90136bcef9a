#include "mvx/status_command.h"

#include <fmt/format.h>

#include <chrono>
#include <thread>

#include "mvx/control.h"
#include "mvx/error.h"
#include "mvx/json.h"

namespace mvx {
namespace {

void print_table(const Json& status) {
  constexpr std::string_view kRow = "{:<8} {:<9} {:<9} {:>12} {:>10} {:>8} {:>15}  {}\n";
  fmt::print(kRow, "VARIANT", "ROLE", "STATE", "CALLS", "SLOW", "LAG", "BYTES COMPARED", "PIDS");
  for (const Json& variant : status.at("variants")) {
    const auto count = [&](const char* key) { return variant.at(key).get<std::uint64_t>(); };
    const auto word = [&](const char* key) { return variant.at(key).get<std::string>(); };
    fmt::print(kRow, count("id"), word("role"), word("state"), count("calls"), count("slow_calls"),
               count("lag"), count("bytes_compared"),
               fmt::join(variant.at("pids").get<std::vector<int>>(), " "));
  }
  fmt::print("divergences: {}\n", status.at("divergences").get<unsigned>());
}

}  // namespace

int show_status(const StatusOptions& options) {
  const ControlClient run(options.name);
  std::optional<std::string> status = run.status();
  if (!status) throw Error("the run has just ended");
  for (; status; status = run.status()) {
    if (options.json) {
      fmt::print("{}", *status);
    } else {
      if (options.watch && isatty(STDOUT_FILENO) != 0) fmt::print("\x1b[H\x1b[J");
      print_table(Json::parse(*status));
    }
    if (!options.watch) break;
    std::fflush(stdout);
    std::this_thread::sleep_for(std::chrono::seconds(1));
  }
  return 0;
}

}  // namespace mvx
