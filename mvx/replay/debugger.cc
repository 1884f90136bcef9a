#include "mvx/replay/debugger.h"

#include <fmt/core.h>

#include "interpose/syscalls/table.h"
#include "mvx/base/text.h"

namespace mvx {
namespace {

using protocol::Topic;
using Kind = protocol::Breakpoint::Kind;

// The path comes from a follower and goes into a command that the user will paste into a shell.
bool is_plain_path(const std::string& path) {
  return path.starts_with('/') && std::ranges::all_of(path, [](unsigned char character) {
           return std::isalnum(character) != 0 ||
                  std::string_view("/._+-").find(character) != std::string_view::npos;
         });
}

}  // namespace

protocol::Breakpoint parse_breakpoint(const std::string& text) {
  if (text.empty() || lower_case(text) == "divergence") return {Kind::kAtDivergence};
  const std::size_t colon = text.find(':');
  const auto* call = interpose::syscalls::find_syscall_named(text.substr(0, colon));
  const std::string count = call == nullptr              ? text
                            : colon == std::string::npos ? "1"
                                                         : text.substr(colon + 1);
  const std::uint64_t occurrence = parse_number<std::uint64_t>(count).value_or(0);
  if (occurrence == 0)
    throw Error("--gdb takes `divergence`, a number from 1, or a call such as write:3, not {}",
                quote(text));
  return {call != nullptr ? Kind::kAtNamedCall : Kind::kAtAnyCall,
          call != nullptr ? call->number : 0U, occurrence};
}

Debugger::Debugger(Supervisor& supervisor) : Feature(supervisor) {
  arena_.unsealed_settings().breakpoint = options_.breakpoint;
  on(Topic::kPaused, From::kFollower, std::bind_front(&Debugger::on_pause, this));
  if (options_.breakpoint.kind != Kind::kAtDivergence) return;
  // The process that diverges has to stay alive, so that it can be debugged.
  for (const Topic topic : {Topic::kDivergence, Topic::kSurvived}) {
    on(topic, From::kFollower, [this](Received& received) {
      Variant& variant = supervisor_.variants[received.variant()];
      if (!variant.end_state) variant.spared_pid = received.sender;
    });
  }
}

void Debugger::on_pause(const Received& received) {
  const auto& [site, latch, executable] = received.message.pause;
  stopped_.insert(received.variant());
  const bool is_copy = (other_builds_ >> received.variant() & 1) == 0;
  std::string program = is_plain_path(received.text()) ? received.text() : "";
  if (Descriptor file = is_copy ? supervisor_.file_store.recorded_file(executable) : Descriptor();
      file.valid()) {
    program = fmt::format("/proc/{}/fd/{}", getpid(), file.get());
    executables_.push_back(std::move(file));
  }
  const std::string stop =
      site == 0 ? "-ex 'handle SIGSYS nostop noprint pass'"
                : fmt::format("-ex 'handle SIGSYS SIGSEGV nostop noprint pass' -ex 'tbreak *{:#x}'",
                              site);
  say("stopped variant {0} for a debugger, in process {1}; from another terminal, run:\n"
      "gdb -q {2} -p {1} {3} "
      "-ex 'set language c' -ex 'set {{int}}{4:#x} = 1' -ex 'set language auto' -ex continue",
      received.variant(), received.sender, program, stop, latch);
}

// If the user kills a follower from the debugger, that is not a crash.
bool Debugger::on_process_end(ProcessId process, std::optional<int> /*status*/) {
  if (has_stopped(process.variant) && arena_.slot(process.variant, process.slot).following)
    supervisor_.end_variant(process.variant, VariantState::kDropped);
  return false;
}

}  // namespace mvx
