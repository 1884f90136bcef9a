#include "mvx/rules/rule_calls.h"

#include <fmt/format.h>

#include <cstring>

#include "interpose/syscalls/equivalents.h"
#include "mvx/base/text.h"
#include "mvx/rules/pattern_syntax.h"

namespace mvx {
namespace {

namespace syscalls = interpose::syscalls;
using protocol::CallMatch;
using syscalls::Kind;
using Wanted = CallMatch::Argument::Kind;
using Kinds = std::array<Kind, 6>;

// A rule need not name the operation of a call that has many, so any number will do there.
Kinds kinds_of(const syscalls::Syscall& call) {
  Kinds kinds{};
  for (const int i : call.description.used) kinds[i] = call.description.arguments[i].kind;
  for (const syscalls::Operation& operation : syscalls::all_operations()) {
    if (operation.number != call.number) continue;
    for (const int i : operation.description.used) kinds[i] = Kind::kLong;
  }
  return kinds;
}

bool is_int(Kind kind) {
  return kind == Kind::kInt || kind == Kind::kDescriptor || kind == Kind::kPid ||
         kind == Kind::kCreateMode;
}

bool is_number(Kind kind) { return is_int(kind) || kind == Kind::kLong || kind == Kind::kLength; }

CallMatch::Argument read_argument(const Setting& item, Kind kind, const std::string& subject) {
  const bool is_string = item.type == Setting::Type::kString;
  if (is_string && item.text == "*") return {};
  if (kind == Kind::kPath) {
    if (!is_string) throw Mistake(item.line, "{} is a path, so it must be a string", subject);
    return {Wanted::kPath};
  }
  if (!is_number(kind) && kind != Kind::kAddress)
    throw Mistake(item.line, "{} is neither a number nor a path, so it must be \"*\"", subject);
  if (item.type != Setting::Type::kInteger) {
    throw Mistake(item.line, "{} must be an integer or \"*\"", subject);
  }
  if (!is_int(kind)) return {Wanted::kNumber, item.number};
  if (item.number < INT32_MIN || item.number > UINT32_MAX)
    throw Mistake(item.line, "{} must fit in 32 bits", subject);
  return {Wanted::kNumber, static_cast<std::int32_t>(item.number)};
}

// With the arguments where the user wrote them.
CallMatch read_as_written(const syscalls::Syscall& call, const std::vector<Setting>& items) {
  const Kinds kinds = kinds_of(call);
  std::size_t count = kinds.size();
  while (count > 0 && kinds[count - 1] == Kind::kUnused) --count;
  if (items.size() > count) {
    throw Mistake(items[count].line, "too many args: {} has {} to match, not {}", call.name, count,
                  items.size());
  }
  CallMatch match;
  std::size_t paths = 0;
  for (std::size_t i = 0; i < items.size(); ++i) {
    match.arguments[i] =
        read_argument(items[i], kinds[i], fmt::format("argument {} of {}", i + 1, call.name));
    if (kinds[i] != Kind::kPath) continue;
    try {
      match.paths.at(paths++) = parse_glob(items[i].text);
    } catch (const Error& error) {
      throw Mistake(items[i].line, "{}", error.what());
    }
    // A first path of "*" has to keep its place in `paths` if a second one counts.
    if (match.arguments[i].kind == Wanted::kPath) {
      match.arguments[*call.description.paths].kind = Wanted::kPath;
    }
  }
  return match;
}

}  // namespace

const syscalls::Syscall& read_call(const Setting& name) {
  if (const syscalls::Syscall* call = syscalls::find_syscall_named(name.string())) return *call;
  throw Mistake(name.line, "unknown system call {}", excerpt(name.text));
}

CallMatch read_call_match(const Setting& name, const Setting* arguments) {
  const syscalls::Syscall& call = read_call(name);
  const CallMatch written =
      arguments != nullptr ? read_as_written(call, arguments->list()) : CallMatch{};
  const syscalls::Equivalent general = syscalls::canonical(call.number);
  const Kinds kinds = kinds_of(syscalls::find_syscall(general.number));
  CallMatch match{.number = general.number, .paths = written.paths};
  for (std::size_t i = 0; i < kinds.size(); ++i) {
    if (general.from[i] != syscalls::Equivalent::kConstant) {
      match.arguments[i] = written.arguments[general.from[i]];
    } else if (is_number(kinds[i]) && !syscalls::only_lacks_flags(call.number)) {
      match.arguments[i] = {Wanted::kNumber, static_cast<std::int64_t>(general.constants[i])};
    }
  }
  return match;
}

std::int64_t read_result(const Setting& result) {
  if (result.type == Setting::Type::kInteger) return result.number;
  if (result.type != Setting::Type::kString)
    throw Mistake(result.line, R"("result" must be an integer or an errno name such as "ENOENT")");
  if (const int error = errno_named(result.text)) return -error;
  throw Mistake(result.line, "unknown errno name {}", excerpt(result.text));
}

}  // namespace mvx
