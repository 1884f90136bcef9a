#include "mvx/control/client_commands.h"

#include <fmt/core.h>
#include <strings.h>

#include <chrono>
#include <csignal>
#include <cstring>
#include <thread>

#include "mvx/base/error.h"
#include "mvx/base/json.h"
#include "mvx/base/progress_bar.h"
#include "mvx/base/system.h"
#include "mvx/control/join_request.h"
#include "mvx/control/socket.h"
#include "mvx/control/status_command.h"
#include "mvx/rules/rules_file.h"
#include "mvx/toml/toml_file.h"

namespace mvx {
namespace {

constexpr std::chrono::milliseconds kPollPeriod{20};

Json carry_out(const ControlClient& run, const Json& request, std::string_view what) {
  const std::optional<std::string> text = run.ask(request);
  if (!text) throw Error("cannot {}: the run has just ended", what);
  Json answer = Json::parse(*text);
  if (answer.contains("error"))
    throw Error("cannot {}: {}", what, answer.at("error").get<std::string>());
  return answer;
}

JoinRequest join_request(const ControlOptions& options) {
  JoinRequest request{std::nullopt,
                      options.rules.empty() ? "" : std::filesystem::absolute(options.rules),
                      options.timeout, options.at_exec};
  if (options.at_exec && options.builds.empty())
    throw Error("--at-exec needs --follower, --replace or --overlay");
  if (options.builds.size() > 1) throw Error("followers join one at a time");
  if (options.builds.empty()) return request;
  Build& build = request.build.emplace(parse_build(options.builds.front()));
  if (build.has_own_program)
    build.path = std::filesystem::absolute(find_program(build.command.front()));
  return request;
}

// Returns the id of the new variant. The run may first have to finish seeding another.
unsigned begin_join(const ControlClient& run, const JoinRequest& request) {
  const auto deadline = Clock::now() + std::chrono::duration<double>(request.timeout);
  for (;; std::this_thread::sleep_for(kPollPeriod)) {
    const Json answer = carry_out(run, request.to_json(), "join");
    if (!answer.contains("busy_with")) return answer.at("variant");
    if (Clock::now() > deadline)
      throw Error("cannot join: variant {} is still joining",
                  answer.at("busy_with").get<unsigned>());
  }
}

// A number, or a name in any letter case, with or without SIG.
int parse_signal(const std::string& word) {
  const char* name = word.c_str() + (strncasecmp(word.c_str(), "SIG", 3) == 0 ? 3 : 0);
  for (int signal = 1; signal < NSIG; ++signal) {
    const char* known = sigabbrev_np(signal);
    if (word == std::to_string(signal) || (known != nullptr && strcasecmp(name, known) == 0))
      return signal;
  }
  throw Error("there is no signal {}", quote(word));
}

}  // namespace

int promote_variant(const ControlOptions& options) {
  const ControlClient run(options.name);
  if (options.check) {
    if (const std::optional<std::string> status = run.status())
      print_evidence(*status, options.variant);
    std::fflush(stdout);
  }
  carry_out(run, {{"command", "promote"}, {"variant", options.variant}, {"check", options.check}},
            fmt::format("promote variant {}", options.variant));
  fmt::print("variant {} {}\n", options.variant, options.check ? "can be promoted" : "leads");
  return 0;
}

int drop_variant(const ControlOptions& options) {
  carry_out(ControlClient(options.name), {{"command", "drop"}, {"variant", options.variant}},
            fmt::format("drop variant {}", options.variant));
  return 0;
}

// The text is sent, since the run may not be able to read the file, or it may be a pipe.
int apply_rules(const ControlOptions& options) {
  const std::string text = read_toml_text(options.rules);
  const std::size_t count = parse_rules(text, options.rules).names.size();
  const ControlClient run(options.name);
  carry_out(run, {{"command", "rules"}, {"text", text}}, "apply the rules");
  fmt::print("{} {}\n", count, count == 1 ? "rule applies" : "rules apply");
  print_differences(carry_out(run, {{"command", "status"}}, "apply the rules"));
  return 0;
}

int signal_program(const ControlOptions& options) {
  const int signal = parse_signal(options.signal);
  carry_out(ControlClient(options.name), {{"command", "kill"}, {"signal", signal}},
            "send the signal");
  return 0;
}

int join_run(const ControlOptions& options) {
  const JoinRequest request = join_request(options);
  const ControlClient run(options.name);
  const unsigned id = begin_join(run, request);
  ProgressBar bar(fmt::format("variant {} is catching up", id));
  for (;; std::this_thread::sleep_for(kPollPeriod)) {
    const Json variant = find_variant(carry_out(run, {{"command", "status"}}, "join"), id);
    if (variant.is_null()) throw Error("variant {} cannot join: it has ended", id);
    if (variant.contains("join_failure"))
      throw Error("variant {} cannot join: {}", id, variant.at("join_failure").get<std::string>());
    if (!variant.at("joining")) break;
    const std::uint64_t calls = variant.at("calls");
    bar.show(calls, calls + variant.at("lag").get<std::uint64_t>());
  }
  bar.clear();
  fmt::print("variant {} has joined{}\n", id,
             options.at_exec ? ", and runs its own build from the program's next execve" : "");
  return 0;
}

}  // namespace mvx
