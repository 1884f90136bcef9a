#include "mvx/report/call_text.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <sys/un.h>

#include <cstdio>
#include <cstring>

#include "interpose/syscalls/table.h"
#include "mvx/base/error.h"
#include "mvx/base/text.h"
#include "mvx/report/finding.h"
#include "mvx/report/frame.h"
#include "mvx/trace/names.h"

namespace mvx {
namespace {

namespace syscalls = interpose::syscalls;
using syscalls::Kind;

constexpr trace::Name mode(std::uint32_t value, const char* name) {
  return {value, O_ACCMODE, name};
}
constexpr trace::Name flag(std::uint32_t bits, const char* name) { return {bits, bits, name}; }

// A trace has them in another order. One that includes another comes before it.
constexpr trace::Names kOpenFlags{nullptr,
                                  {mode(O_RDONLY, "O_RDONLY"),     mode(O_WRONLY, "O_WRONLY"),
                                   mode(O_RDWR, "O_RDWR"),         mode(O_ACCMODE, "O_ACCMODE"),
                                   flag(O_CREAT, "O_CREAT"),       flag(O_EXCL, "O_EXCL"),
                                   flag(O_NOCTTY, "O_NOCTTY"),     flag(O_TRUNC, "O_TRUNC"),
                                   flag(O_APPEND, "O_APPEND"),     flag(O_NONBLOCK, "O_NONBLOCK"),
                                   flag(O_SYNC, "O_SYNC"),         flag(O_DSYNC, "O_DSYNC"),
                                   flag(O_ASYNC, "O_ASYNC"),       flag(O_DIRECT, "O_DIRECT"),
                                   flag(O_TMPFILE, "O_TMPFILE"),   flag(O_DIRECTORY, "O_DIRECTORY"),
                                   flag(O_NOFOLLOW, "O_NOFOLLOW"), flag(O_NOATIME, "O_NOATIME"),
                                   flag(O_CLOEXEC, "O_CLOEXEC"),   flag(O_PATH, "O_PATH"),
                                   flag(0100000, "O_LARGEFILE")}};

std::string open_flags_text(unsigned flags) {
  trace::Text text;
  text << trace::Named{kOpenFlags, flags};
  return std::string(text.view());
}

std::string mode_text(unsigned mode) {
  char text[16];
  std::snprintf(text, sizeof text, "%#o", mode);
  return text;
}

std::string socket_address_text(const std::string& bytes) {
  char host[INET6_ADDRSTRLEN] = {};
  const auto v4 = value_in<sockaddr_in>(bytes);
  const auto v6 = value_in<sockaddr_in6>(bytes);
  const std::string port = std::to_string(ntohs(v4.sin_port));
  switch (v4.sin_family) {
    case AF_INET:
      inet_ntop(AF_INET, &v4.sin_addr, host, sizeof host);
      return "{AF_INET, " + std::string(host) + ":" + port + "}";
    case AF_INET6:
      inet_ntop(AF_INET6, &v6.sin6_addr, host, sizeof host);
      return "{AF_INET6, [" + std::string(host) + "]:" + port + "}";
    case AF_UNIX: {
      const std::string path = bytes.substr(std::min(bytes.size(), sizeof(sa_family_t)));
      return path.starts_with('\0') ? "{AF_UNIX, @" + quote(path.substr(1)) + "}"
                                    : "{AF_UNIX, " + quote(path.substr(0, path.find('\0'))) + "}";
    }
    default:
      return quote(bytes);
  }
}

// Returns nothing for a mode that the call does not look at.
std::string argument_text(const protocol::Entry& entry, const syscalls::Description& description,
                          std::size_t index, const ArgumentDetail& detail) {
  const std::uint64_t value = entry.arguments[index];
  const auto integer = static_cast<int>(value);
  const syscalls::Argument& argument = description.arguments[index];
  for (const syscalls::Argument& other : description.arguments) {
    if (other.kind == Kind::kCreateMode && other.link == index) return open_flags_text(integer);
  }
  switch (argument.kind) {
    case Kind::kUnused:
      return "_";
    case Kind::kInt:
    case Kind::kPid:
      return argument.meaning == syscalls::Meaning::kSignalNumber ? signal_name(integer)
                                                                  : std::to_string(integer);
    case Kind::kLong:
    case Kind::kLength:
      return std::to_string(static_cast<std::int64_t>(value));
    case Kind::kCreateMode: {
      const std::uint64_t flags = entry.arguments.at(argument.link);
      return (flags & O_CREAT) != 0 || (flags & O_TMPFILE) == O_TMPFILE ? mode_text(integer) : "";
    }
    case Kind::kDescriptor:
      if (integer == AT_FDCWD) return "AT_FDCWD";
      return std::to_string(integer) +
             (detail.descriptor_name.empty() ? "" : "<" + escape(detail.descriptor_name) + ">");
    default:
      if (!detail.bytes) return value == 0 ? "NULL" : to_hex(value);
      if (argument.kind == Kind::kSockaddr) return socket_address_text(*detail.bytes);
      return (detail.lacks_start ? "..." : "") + quote(*detail.bytes) +
             (detail.lacks_end ? "..." : "");
  }
}

}  // namespace

std::string call_text(const protocol::Entry& entry, const ArgumentDetails& details) {
  if (is_fault(entry)) {
    const std::string address = entry.arguments[1] == 0 && entry.arguments[2] == 0
                                    ? ""
                                    : " {address=" + to_hex(entry.arguments[2]) + "}";
    return "--- " + signal_name(crash_signal(entry)) + address + " ---";
  }
  if (entry.number > UINT32_MAX) return call_name(entry.number);
  const syscalls::Description& description = syscalls::describe(entry.number, entry.arguments);
  std::string list;
  for (std::size_t i = 0; description.used.bits >> i != 0; ++i) {
    const std::string text = argument_text(entry, description, i, details[i]);
    if (!text.empty()) list.append(list.empty() ? "" : ", ").append(text);
  }
  return call_name(entry.number) + "(" + list + ")";
}

}  // namespace mvx
