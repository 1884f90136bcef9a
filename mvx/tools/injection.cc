// `--inject`: parses its rules for the monitor, and logs each fault that the leader injects.
#include <fmt/core.h>
#include <sys/random.h>

#include <cmath>
#include <cstring>
#include <map>
#include <ranges>

#include "interpose/syscalls/table.h"
#include "mvx/base/json.h"
#include "mvx/base/text.h"
#include "mvx/report/finding.h"
#include "mvx/tools/tools.h"
#include "mvx/trace/call_sets.h"

namespace mvx {
namespace {

namespace syscalls = interpose::syscalls;
using syscalls::Family;

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts;
  for (const auto part : std::views::split(text, separator))
    parts.emplace_back(part.begin(), part.end());
  return parts;
}

int parse_errno(const std::string& text) {
  const int error = parse_number<int>(text).value_or(errno_named(text));
  if (error > 0 && strerrorname_np(error) != nullptr) return error;
  throw Error("there is no error " + quote(text));
}

// One that the call could really return.
int fitting_error(const syscalls::Syscall& call) {
  using enum syscalls::Action;
  const syscalls::Description& row = syscalls::describe(call.number, {});
  if (row.has(syscalls::kReturnsDescriptor) || row.does(kMakePair)) return EMFILE;
  if (row.has(syscalls::kWaits) && !row.does(kSync)) return EINTR;
  if (row.paths.bits != 0) return EACCES;
  if (row.has(syscalls::kWritesFile)) return ENOSPC;
  switch (call.family) {
    case Family::kNetwork:
      return row.does(kConnect) ? ECONNREFUSED : row.does(kBind) ? EADDRINUSE : ENOBUFS;
    case Family::kProcess:
      return row.has(syscalls::kSensitive) ? EAGAIN : EPERM;
    case Family::kMemory:
    case Family::kIpc:
      return ENOMEM;
    case Family::kFile:
    case Family::kDescriptor:
    case Family::kDevice:
      return EIO;
    case Family::kCredentials:
      return EPERM;
    default:
      return EINVAL;
  }
}

void select_calls(protocol::Injection& injection, const std::string& word, int error) {
  const syscalls::Syscall* named = syscalls::find_syscall_named(word);
  if (named != nullptr && named->description.has(syscalls::kCannotFail))
    throw Error("{} cannot fail", named->name);
  const protocol::CallSet calls = calls_named(word, Grouping::kByFamily);
  for (const syscalls::Syscall& call : syscalls::all_syscalls()) {
    if (calls[call.number] && !call.description.has(syscalls::kCannotFail))
      injection.errors[call.number] = error != 0 ? error : fitting_error(call);
  }
}

void read_when(protocol::Injection& injection, std::string_view text, bool has_rate) {
  const bool goes_on = text.ends_with('+');
  injection.first =
      parse_number<std::uint64_t>(text.substr(0, text.size() - (goes_on ? 1 : 0))).value_or(0);
  if (injection.first == 0) throw Error("when is N or N+, counting from 1, not " + quote(text));
  if (!goes_on && !has_rate) injection.last = injection.first;
}

void read_rate(protocol::Injection& injection, std::string_view text) {
  const bool in_percent = text.ends_with('%');
  const double rate =
      parse_number<double>(text.substr(0, text.size() - (in_percent ? 1 : 0))).value_or(-1) /
      (in_percent ? 100 : 1);
  if (std::isnan(rate) || rate < 0 || rate > 1)
    throw Error("rate is from 0 to 1, or a percentage, not " + quote(text));
  injection.threshold = rate == 1 ? UINT64_MAX : static_cast<std::uint64_t>(std::ldexp(rate, 64));
}

// WHAT[:error=ERRNO][:when=N[+]][:rate=P]
protocol::Injection parse_injection(const std::string& text) try {
  const std::vector<std::string> parts = split(lower_case(text), ':');
  if (parts.empty() || parts.front().empty()) throw Error("it names no call");
  std::map<std::string, std::string> settings;
  for (const std::string& part : std::span(parts).subspan(1)) {
    const std::string key = part.substr(0, part.find('='));
    if (key == part || (key != "error" && key != "when" && key != "rate"))
      throw Error(quote(part) + " is none of error=ERRNO, when=N and rate=P");
    if (!settings.emplace(key, part.substr(key.size() + 1)).second)
      throw Error(key + " is given twice");
  }
  protocol::Injection injection;
  const int error = settings.contains("error") ? parse_errno(settings["error"]) : 0;
  for (const std::string& word : split(parts.front(), ',')) select_calls(injection, word, error);
  if (settings.contains("when")) read_when(injection, settings["when"], settings.contains("rate"));
  if (settings.contains("rate")) read_rate(injection, settings["rate"]);
  return injection;
} catch (const Error& error) {
  throw Error("--inject {}: {}", quote(text), error.what());
}

class Injector : public Feature {
 public:
  explicit Injector(Supervisor& supervisor)
      : Feature(supervisor), shared_(arena_.unsealed_settings().tools.injections) {
    if (options_.injections.size() > protocol::kMaxInjections)
      throw Error("--inject can be given {} times at most", protocol::kMaxInjections);
    for (const std::string& spec : options_.injections)
      shared_.rules[shared_.count++] = parse_injection(spec);
    std::uint32_t random = 0;
    check(getrandom(&random, sizeof random, 0), "cannot get randomness");
    shared_.seed = options_.seed.value_or(random);
    on(protocol::Topic::kInjected, From::kLeader, [this](Received& received) {
      log(received.message);
      arena_.answer(received.message);
    });
  }

 private:
  void log(const protocol::Message& message) {
    const auto [index, call, occurrence] = message.injection;
    if (index >= options_.injections.size() || call >= protocol::kCallCount) return;
    const std::string& spec = options_.injections[index];
    const protocol::Injection& rule = shared_.rules[index];
    const char* error = strerrorname_np(rule.errors[call]);
    ++count_;
    say("injected {} into {}: occurrence {} of {}{}", error != nullptr ? error : "an error",
        call_name(call), occurrence, spec.substr(0, spec.find(':')),
        rule.threshold == UINT64_MAX ? "" : fmt::format(", seed {}", shared_.seed));
  }

  void describe_run(Json& run) const override {
    run.update({{"injections", count_}, {"seed", shared_.seed}});
  }

  protocol::Injections& shared_;
  std::uint64_t count_ = 0;
};

}  // namespace

void add_injection(Supervisor& supervisor) {
  if (!supervisor.options.injections.empty()) supervisor.add<Injector>();
}

}  // namespace mvx
