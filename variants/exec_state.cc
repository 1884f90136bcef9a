#include "variants/exec_state.h"

#include <utility>

#include "interpose/handler.h"
#include "variants/protocol/launch.h"

namespace variants {
namespace {

struct ExecState {
  ProcessState process;
  CpuTimes cpu_times;
  Label label;
  bool counter_faults;
  bool has_landlock;
  std::size_t filters_to_install;  // The newest of the chain, which the kernel does not have yet.
};

}  // namespace

std::size_t save_exec_state(const Replica& replica, const Label& label, std::span<char> room,
                            std::span<Address> words) {
  std::size_t count = 0;
  const auto add = [&](std::span<const std::byte> bytes) {
    if (count == words.size() || 2 * bytes.size() >= room.size())
      interpose::fail("the program has too many seccomp filters to pass them through execve");
    protocol::to_hexadecimal(bytes, room.data());
    words[count++] = interpose::address_of(room.data());
    room = room.subspan(2 * bytes.size() + 1);
  };
  const Sandbox& sandbox = replica.sandbox;
  ExecState state{replica.process->state, replica.cpu_times,    label,
                  replica.counter_faults, sandbox.has_landlock, 0};
  for (const Filter* filter = sandbox.filters; filter != sandbox.installed;
       filter = filter->previous)
    ++state.filters_to_install;
  add(std::as_bytes(std::span(&state, 1)));
  for (const Filter* filter = sandbox.filters; filter != nullptr; filter = filter->previous)
    add(filter->bytes());
  return count;
}

Label restore_exec_state(Replica& replica, interpose::Strings arguments) {
  if (arguments.empty()) return {};
  ExecState state;
  protocol::from_hexadecimal(arguments.front(), std::as_writable_bytes(std::span(&state, 1)));
  replica.process->state = state.process;
  replica.cpu_times = state.cpu_times;
  replica.counter_faults = state.counter_faults;

  Sandbox sandbox{.has_landlock = state.has_landlock};
  for (std::size_t i = arguments.size() - 1; i > 0; --i) {
    Filter header;
    protocol::from_hexadecimal(arguments[i], std::as_writable_bytes(std::span(&header, 1)));
    Filter& filter = Filter::make(header.size);
    protocol::from_hexadecimal(arguments[i],
                               {reinterpret_cast<std::byte*>(&filter), header.bytes().size()});
    filter.previous = std::exchange(sandbox.filters, &filter);
    if (i > state.filters_to_install) sandbox.installed = &filter;
  }
  apply_sandbox(replica, sandbox);
  return state.label;
}

}  // namespace variants
