#include "mvx/trace/call_sets.h"

#include "interpose/syscalls/table.h"
#include "mvx/base/text.h"

namespace mvx {
namespace {

namespace syscalls = interpose::syscalls;
using syscalls::Family;

// Ours, and then strace's where that is another.
constexpr std::pair<std::string_view, Family> kFamilies[] = {
    {"file", Family::kFile},       {"descriptor", Family::kDescriptor},
    {"network", Family::kNetwork}, {"process", Family::kProcess},
    {"memory", Family::kMemory},   {"device", Family::kDevice},
    {"signal", Family::kSignal},   {"ipc", Family::kIpc},
    {"clock", Family::kClock},     {"credentials", Family::kCredentials},
    {"system", Family::kSystem},   {"desc", Family::kDescriptor},
    {"net", Family::kNetwork},     {"creds", Family::kCredentials}};

bool strace_adds(const syscalls::Syscall& call, Family family) {
  const syscalls::Description& row = syscalls::describe(call.number, {});
  if (family == Family::kFile) return row.paths.bits != 0;
  if (family != Family::kDescriptor || call.family == Family::kNetwork) return false;
  return row.descriptors.bits != 0 || row.has(syscalls::kReturnsDescriptor) ||
         call.family == Family::kDevice;
}

}  // namespace

protocol::CallSet calls_named(std::string_view word, Grouping grouping) {
  const std::string name = lower_case(word);
  protocol::CallSet calls;
  if (name == "all") return calls.set();
  if (const syscalls::Syscall* call = syscalls::find_syscall_named(name))
    return calls.set(call->number);
  for (const auto& [family_name, family] : kFamilies) {
    if (std::string_view(name).substr(name.starts_with('%') ? 1 : 0) != family_name) continue;
    for (const syscalls::Syscall& call : syscalls::all_syscalls())
      calls[call.number] =
          call.family == family || (grouping == Grouping::kAsStrace && strace_adds(call, family));
    return calls;
  }
  if (!name.starts_with('%')) throw Error("there is no system call " + quote(word));
  throw Error(
      "there is no family {}; there are %file, %descriptor, %network, %process, %memory, %device, "
      "%signal, %ipc, %clock, %credentials and %system",
      quote(word));
}

}  // namespace mvx
