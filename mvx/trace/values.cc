// Prints the arguments that are numbers.
#include <fcntl.h>
#include <linux/futex.h>
#include <linux/ioctl.h>
#include <sched.h>

#include "mvx/trace/call.h"
#include "mvx/trace/signals.h"
#include "mvx/trace/structures.h"

namespace mvx::trace {
namespace {

namespace syscalls = interpose::syscalls;
using syscalls::Kind;

void print_operation(Text& out, const protocol::Entry& entry, std::uint32_t selector) {
  const std::string_view name = syscalls::find_operation(entry.number, entry.arguments).name;
  if (name.empty())
    out << Hex{selector};
  else
    out << name;
}

void print_ioctl_request(Text& out, std::uint32_t request) {
  constexpr const char* kDirections[] = {"_IOC_NONE", "_IOC_WRITE", "_IOC_READ",
                                         "_IOC_READ|_IOC_WRITE"};
  out << "_IOC(" << kDirections[_IOC_DIR(request)] << ", " << Hex{_IOC_TYPE(request)} << ", "
      << Hex{_IOC_NR(request)} << ", " << Hex{_IOC_SIZE(request)} << ')';
}

void print_clone(Text& out, std::uint64_t flags, std::uint64_t stack) {
  const auto signal = static_cast<int>(flags & CSIGNAL);
  Separator bar("|");
  out << "child_stack=" << Pointer{stack} << ", flags=";
  if (flags > CSIGNAL || signal == 0) out << bar << Named{kCloneFlagNames, flags & ~CSIGNAL};
  if (signal != 0) out << bar << SignalName{signal};
}

void print_by_kind(Text& out, Kind kind, std::uint64_t value) {
  if (kind == Kind::kDescriptor && static_cast<int>(value) == AT_FDCWD)
    out << "AT_FDCWD";
  else if (kind == Kind::kLong || kind == Kind::kLength)
    out << static_cast<std::int64_t>(value);
  else if (kind == Kind::kAddress)
    out << Pointer{value};
  else if (kind == Kind::kCreateMode)
    print_file_mode(out, static_cast<std::uint16_t>(value));
  else
    out << static_cast<int>(value);
}

}  // namespace

void print_value(Text& out, const Call& call, std::size_t index) {
  const syscalls::Arguments& values = call.entry.arguments;
  const syscalls::Argument argument = call.row->arguments[index];
  const std::uint64_t value = values[index];
  const auto word = static_cast<std::uint32_t>(value);
  switch (argument.meaning) {
    case Meaning::kPlain:
    case Meaning::kDecimal:
      return print_by_kind(out, argument.kind, value);
    case Meaning::kUnsigned:
      out << word;
      return;
    case Meaning::kHex:
      out << Hex{argument.kind == Kind::kInt ? word : value};
      return;
    case Meaning::kPointer:
      out << Pointer{value};
      return;
    case Meaning::kFileMode:
      return print_file_mode(out, static_cast<std::uint16_t>(value));
    case Meaning::kSignalNumber:
      out << SignalName{static_cast<int>(value)};
      return;
    case Meaning::kOperationName:
      return print_operation(out, call.entry, word);
    case Meaning::kIoctlRequest:
      return print_ioctl_request(out, word);
    case Meaning::kFutexOperation:
      print_operation(out, call.entry, word);
      out << ((word & FUTEX_PRIVATE_FLAG) != 0 ? "_PRIVATE" : "")
          << ((word & FUTEX_CLOCK_REALTIME) != 0 ? "|FUTEX_CLOCK_REALTIME" : "");
      return;
    case Meaning::kProtocol:
      out << Named{protocols_of(static_cast<int>(values[0])), value};
      return;
    case Meaning::kSocketOption:
      out << Named{options_of(static_cast<int>(values[index - 1])), value};
      return;
    case Meaning::kCloneFlags:
      return print_clone(out, value, values[1]);
    default:
      out << Named{names_for(argument.meaning), value};
  }
}

}  // namespace mvx::trace
