#include "mvx/control_commands.h"

#include <fmt/core.h>
#include <strings.h>

#include <charconv>
#include <csignal>
#include <cstring>

#include "mvx/control.h"
#include "mvx/error.h"
#include "mvx/json.h"
#include "mvx/status_command.h"

namespace mvx {
namespace {

void carry_out(const ControlClient& run, const Json& request, std::string_view what) {
  const std::optional<std::string> answer = run.ask(request);
  if (!answer) throw Error(fmt::format("cannot {}: the run has just ended", what));
  if (const Json parsed = Json::parse(*answer); parsed.contains("error")) {
    throw Error(fmt::format("cannot {}: {}", what, parsed.at("error").get<std::string>()));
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
  throw Error(fmt::format("there is no signal {}", quote(word)));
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

int signal_program(const ControlOptions& options) {
  const int signal = parse_signal(options.signal);
  carry_out(ControlClient(options.name), {{"command", "kill"}, {"signal", signal}},
            "send the signal");
  return 0;
}

}  // namespace mvx
