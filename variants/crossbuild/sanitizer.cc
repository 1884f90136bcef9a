#include "variants/crossbuild/sanitizer.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <span>
#include <string_view>

#include "interpose/traps.h"
#include "variants/crossbuild/backlog.h"
#include "variants/crossbuild/call_classes.h"
#include "variants/crossbuild/clocks.h"
#include "variants/crossbuild/matching.h"
#include "variants/crossbuild/private_calls.h"
#include "variants/descriptors/table.h"
#include "variants/engine/buffers.h"
#include "variants/report/divergence.h"
#include "variants/report/evidence.h"

namespace variants {
namespace {

using interpose::after;
using interpose::begins;
using interpose::first;

constexpr char kNul = '\0';
constexpr std::string_view kLogName = "mvx-sanitizer";

struct Options {
  std::string_view variable;
  std::string_view defaults;  // The user's come after these, and so win.
};
constexpr Options kOptions[] = {
    // LeakSanitizer needs ptrace, and the leader does not lower its limit on core files.
    {"ASAN_OPTIONS=", "detect_leaks=0:disable_coredump=0:max_malloc_fill_size=1048576:"},
    {"MSAN_OPTIONS=", "disable_coredump=0:external_symbolizer_path=:"},
    {"TSAN_OPTIONS=",
     "halt_on_error=1:disable_coredump=0:atexit_sleep_ms=0:external_symbolizer_path=:"},
    {"UBSAN_OPTIONS=", "halt_on_error=1:print_stacktrace=1:disable_coredump=0:"},
};

// After a data divergence, it may make this many calls before it is reported anyway.
constexpr unsigned kMostCalls = 64;

constinit bool has_sanitizer = false;

// Of the one thread that has stopped following.
struct Finish {
  const Replica* replica = nullptr;
  int log = 0;
  unsigned calls = 0;
  bool has_diverged = false;
  int evidence = 0;
};
constinit Finish ending;
alignas(Message) constinit std::array<std::byte, sizeof(Message)> put_off{};

std::string_view path_of(const Call& call, std::span<char> storage) {
  return !call.description.does(Action::kOpen) ||
                 failed(interpose::copy_string(storage, call.arguments[1]))
             ? ""
             : storage.data();
}

std::string_view value_of(std::string_view variable, std::string_view environment) {
  for (; !environment.empty();
       environment = after(environment, first(environment, environment.find('\0')).size() + 1)) {
    if (begins(environment, variable))
      return after(first(environment, environment.find('\0')), variable.size());
  }
  return {};
}

std::optional<long> run_privately(Call& call) {
  const CallClass kind = class_of(call);
  if (kind == CallClass::kOwn) return run_own(call);
  if (is_on_private_descriptor(call)) return run_on_private_descriptor(call);
  if (kind == CallClass::kHint || kind == CallClass::kWake) return 0;
  if (kind == CallClass::kClock) return tell_time(call, nullptr);
  if (kind == CallClass::kProbe) return probe_privately(call);
  // A sanitizer writes memory to a pipe in order to find out whether it is readable.
  return ending.log != 0 && call.description.does(Action::kMakePair)
             ? std::optional(make_private_object(call))
             : std::nullopt;
}

[[noreturn]] void report_finding(const Call& call) {
  const Call nothing = make_pseudo_call(call.replica);
  const int evidence =
      ending.has_diverged ? ending.evidence : static_cast<int>(gather_evidence(nothing));
  sys(SYS_lseek, evidence, 0, SEEK_END);
  off_t start = 0;
  if (ending.log != 0) sys(SYS_sendfile, evidence, ending.log, &start, kMiB);
  report_and_wait(nothing,
                  ending.has_diverged ? *reinterpret_cast<Message*>(put_off.data())
                                      : describe_divergence(nothing, {DivergenceKind::kCrash}),
                  evidence);
}

}  // namespace

std::optional<long> open_environment(const Call& call) {
  std::array<char, 64> path;
  if (path_of(call, path) != "/proc/self/environ") return std::nullopt;
  has_sanitizer = true;
  const ScopedDescriptor real(sys(SYS_open, path.data(), O_RDONLY | O_CLOEXEC));
  const std::span scratch = call.replica.map_scratch();
  const long size = std::max(sys(SYS_read, real.get(), scratch.data(), scratch.size()), 0L);
  const std::string_view environment(reinterpret_cast<const char*>(scratch.data()), size);

  const long copy = sys(SYS_memfd_create, "mvx-copy", MFD_CLOEXEC);
  const auto add = [copy](std::string_view text) {
    sys(SYS_write, copy, text.data(), text.size());
  };
  for (const Options& options : kOptions) {
    for (const std::string_view part :
         {options.variable, options.defaults, value_of(options.variable, environment),
          std::string_view(":log_path="), kLogName, std::string_view(&kNul, 1)}) {
      add(part);
    }
  }
  add(environment);
  call.replica.drop_scratch();
  sys(SYS_lseek, copy, 0, SEEK_SET);
  return copy;
}

bool finish_privately(Call& call) {
  if (!has_sanitizer) return false;
  std::array<char, PATH_MAX> storage;
  const std::string_view path = path_of(call, storage);
  // ThreadSanitizer does as well without this file, which saves it some memory.
  if (path.find("/tsan.rodata.") != std::string_view::npos) {
    finish(call, -EACCES);
    return true;
  }
  const bool opens_log =
      begins(path, kLogName) && (ending.replica == nullptr || ending.replica == &call.replica);
  if (!opens_log && ending.replica != &call.replica) return false;
  ending.replica = &call.replica;
  Backlog::of(call.replica).signals_are_due = false;
  if (opens_log)
    ending.log =
        static_cast<int>(make_private(call.replica, sys(SYS_memfd_create, "mvx-private", 0)));
  const std::optional<long> result = opens_log ? ending.log : run_privately(call);
  if (!result || (ending.log == 0 && ++ending.calls > kMostCalls)) report_finding(call);
  finish(call, *result);
  return true;
}

void put_off_report(const Call& call, const Message& message) {
  interpose::Registers& registers = call.thread().registers;
  const bool writes = registers.rax == call.number &&
                      message.divergence.kind == DivergenceKind::kData &&
                      class_of(call) == CallClass::kWrite;
  if (!has_sanitizer || ending.replica != nullptr || !writes ||
      call.thread().event != interpose::Event::kCall)
    return;
  ending = {.replica = &call.replica,
            .has_diverged = true,
            .evidence = static_cast<int>(gather_evidence(call))};
  __builtin_memcpy(put_off.data(), &message, sizeof message);
  call.replica.reader.reread({});
  registers.rax = size_of_data(call);
  call.thread().trapped = false;
  interpose::resume();
}

}  // namespace variants
