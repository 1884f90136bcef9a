// Prints what comes after a call's equals sign.
#include <poll.h>

#include "mvx/trace/buffers.h"
#include "mvx/trace/call.h"
#include "mvx/trace/structures.h"

namespace mvx::trace {
namespace {

namespace syscalls = interpose::syscalls;
using syscalls::Kind;

// The kernel's own, which no program sees.
constexpr int kMayRestart = 512;
constexpr int kWillRestart = 513;

void print_error(Text& out, int error) {
  const bool restarts = error == kMayRestart || error == kWillRestart;
  print_error_name(out << (restarts ? "? " : "-1 "), error);
  if (restarts)
    out << (error == kMayRestart ? " (To be restarted if SA_RESTART is set)"
                                 : " (To be restarted)");
  else if (const char* description = strerrordesc_np(error))
    out << " (" << description << ')';
}

void print_ready_entries(Text& out, std::string_view entries, std::size_t limit) {
  Separator comma;
  out << '[';
  for (; entries.size() >= sizeof(pollfd); entries.remove_prefix(sizeof(pollfd))) {
    const auto entry = value_in<pollfd>(entries);
    if (entry.revents == 0) continue;
    if (limit-- == 0) {
      out << comma << "...";
      break;
    }
    out << comma << "{fd=" << entry.fd
        << ", revents=" << Named{kPollEventNames, static_cast<std::uint16_t>(entry.revents)} << '}';
  }
  out << ']';
}

// For poll, select and their kin.
void print_readiness(Text& out, const Call& call, const Style& style) {
  constexpr const char* kSetNames[] = {"", "in ", "out ", "except "};
  Separator comma;
  for (const int i : call.row->after_call) {
    const syscalls::Argument argument = call.row->arguments[i];
    const std::uint64_t address = call.entry.arguments[i];
    const std::uint64_t count = call.linked(argument);
    const std::string_view bytes = call.after.from(address);
    if (argument.kind == Kind::kPollSet) {
      print_ready_entries(out << comma, bytes.substr(0, count * sizeof(pollfd)), style.limit);
    } else if (argument.kind == Kind::kSelectSet) {
      if (bytes.substr(0, (count + 7) / 8).find_first_not_of('\0') != std::string_view::npos)
        Buffers{out << comma << kSetNames[i], call.after, style.limit}.bit_set(address, count);
    } else if (!bytes.empty()) {
      print_structure(out << comma << "left ", argument.meaning, bytes);
    }
  }
}

}  // namespace

void print_result(Text& out, const Call& call, const Style& style) {
  const std::uint64_t value = call.result;
  const syscalls::Description& row = *call.row;
  if (is_error(call.result)) return print_error(out, static_cast<int>(-call.result));
  if (row.result == Meaning::kFileMode) return print_file_mode(out, value);
  if (row.result != Meaning::kPlain) {
    out << Hex{value};
    if (row.result == Meaning::kOpenFlags || (row.result != Meaning::kPointer && value != 0))
      out << " (flags " << Named{names_for(row.result), value} << ')';
    return;
  }
  out << call.result;
  if (row.arguments[0].kind != Kind::kPollSet && row.arguments[1].kind != Kind::kSelectSet) return;
  out << " (";
  if (value == 0)
    out << "Timeout";
  else
    print_readiness(out, call, style);
  out << ')';
}

void print_error_name(Text& out, int error) {
  if (error == kMayRestart || error == kWillRestart)
    out << (error == kMayRestart ? "ERESTARTSYS" : "ERESTARTNOINTR");
  else if (const char* name = strerrorname_np(error))
    out << name;
  else
    out << "(errno " << error << ')';
}

void print_call_name(Text& out, std::uint64_t number) {
  if (number > UINT32_MAX) {
    out << (protocol::Pseudo{number} == protocol::Pseudo::kRdtsc ? "rdtsc" : "rdtscp");
    return;
  }
  const std::string_view name = syscalls::find_syscall(number).name;
  if (name.empty())
    out << "syscall_" << Hex{number};
  else
    out << name;
}

}  // namespace mvx::trace
