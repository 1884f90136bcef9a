#include "mvx/run/replay_command.h"

#include <strings.h>

#include <charconv>

#include "interpose/syscalls/table.h"
#include "mvx/machine.h"
#include "mvx/recording/playback.h"
#include "mvx/run/coordinator.h"

namespace mvx {

protocol::Breakpoint parse_breakpoint(const std::string& text) {
  using Kind = protocol::Breakpoint::Kind;
  if (text.empty() || strcasecmp(text.c_str(), "divergence") == 0) return {Kind::kAtDivergence};
  const std::size_t colon = text.find(':');
  const auto* call = interpose::syscalls::find_syscall_named(text.substr(0, colon));
  const std::string count = call == nullptr              ? text
                            : colon == std::string::npos ? "1"
                                                         : text.substr(colon + 1);
  std::uint64_t occurrence = 0;
  const char* end = count.data() + count.size();
  if (std::from_chars(count.data(), end, occurrence).ptr != end || occurrence == 0)
    throw Error("--gdb takes `divergence`, a number from 1, or a call such as write:3, not " +
                quote(text));
  return {call != nullptr ? Kind::kAtNamedCall : Kind::kAtAnyCall,
          call != nullptr ? call->number : 0U, occurrence};
}

int replay_recording(RunOptions options) {
  require_essentials();
  if (!can_confine())
    throw Error("seccomp filters are not available, and a recording's code is not run without one");
  recording::Reader reader = recording::open_recording(options.replay);
  options.command = reader.prelude().arguments;
  return Coordinator(options, std::move(reader)).run().exit_status;
}

}  // namespace mvx
