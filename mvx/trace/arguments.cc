// Prints a call's arguments as its row describes them: those up to the first output when the call
// is made, and the rest when it returns.
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include <cerrno>

#include "mvx/trace/buffers.h"
#include "mvx/trace/call.h"
#include "mvx/trace/structures.h"

namespace mvx::trace {
namespace {

namespace syscalls = interpose::syscalls;
using syscalls::Argument;
using syscalls::Kind;
using syscalls::Layout;

constexpr std::size_t kArgumentCount = 6;

bool is_output(Argument argument) {
  return (argument.kind >= Kind::kOut && argument.kind <= Kind::kMessagesOut) ||
         (argument.kind == Kind::kAddress && argument.size != 0);
}

// It is printed when the call is made, and gets an addition when that returns.
bool has_continuation(Argument argument) {
  return argument.meaning == Meaning::kOffset || argument.meaning == Meaning::kCloneFlags ||
         argument.meaning == Meaning::kCloneArguments;
}

syscalls::ArgumentSet shown_arguments(const Call& call) {
  const auto& row = call.row->arguments;
  if (row[0].meaning == Meaning::kCloneFlags) return {1};
  syscalls::ArgumentSet shown = call.row->used;
  for (std::size_t i = 0; i < kArgumentCount; ++i) {
    const Argument argument = row[i];
    if (argument.meaning != Meaning::kPlain) shown.bits |= 1U << i;
    if (argument.link != syscalls::kNoLink) shown.bits |= 1U << argument.link;
    if (argument.kind != Kind::kCreateMode) continue;
    const std::uint64_t flags = call.linked(argument);
    if ((flags & O_CREAT) == 0 && (flags & O_TMPFILE) != O_TMPFILE) shown.bits &= ~(1U << i);
  }
  return shown;
}

class Printer {
 public:
  Printer(Text& out, const Call& call, const Style& style)
      : out_(out), call_(call), row_(call.row->arguments), limit_(style.limit) {}

  void print(std::size_t index) const {
    const Argument argument = row_[index];
    const std::uint64_t value = call_.entry.arguments[index];
    const Buffers in{out_, call_.before, limit_};
    if (is_output(argument)) return output(argument, value);
    if (argument.kind >= Kind::kPath) return input(in, argument, value);
    if (argument.kind != Kind::kUnused) return print_value(out_, call_, index);
    // The row of a call with a handler need not say what the handler reads.
    if (const std::size_t size = structure_size(argument.meaning))
      return contents(in, argument, value, size);
    const Argument* dependant = dependant_of(index);
    if (dependant != nullptr && dependant->kind == Kind::kOutSized) return socket_length(value);
    print_value(out_, call_, index);
  }

  void continuation(std::size_t index) const {
    const syscalls::Arguments& values = call_.entry.arguments;
    const bool has_worked = !is_error(call_.result);
    if (row_[index].meaning == Meaning::kOffset) {
      if (const auto offset = call_.after.at(values[index], sizeof(off_t)))
        out_ << " => [" << value_in<off_t>(*offset) << ']';
    } else if (row_[index].meaning == Meaning::kCloneArguments) {
      const auto flags = value_in<std::uint64_t>(call_.before.from(values[index]));
      if (has_worked && (flags & CLONE_PARENT_SETTID) != 0)
        out_ << " => {parent_tid=[" << call_.result << "]}";
    } else {
      if (has_worked && (values[0] & CLONE_PARENT_SETTID) != 0)
        out_ << ", parent_tid=[" << call_.result << ']';
      if ((values[0] & CLONE_SETTLS) != 0) out_ << ", tls=" << Pointer{values[4]};
      if ((values[0] & (CLONE_CHILD_SETTID | CLONE_CHILD_CLEARTID)) != 0)
        out_ << ", child_tidptr=" << Pointer{values[3]};
    }
  }

 private:
  const Argument* dependant_of(std::size_t index) const {
    for (const int other : call_.row->in_memory) {
      if (row_[other].link == index) return &row_[other];
    }
    return nullptr;
  }

  void socket_length(std::uint64_t address) const {
    const auto before = Buffers{out_, call_.before, limit_}.fetch(address, sizeof(socklen_t));
    const auto after = call_.after.at(address, sizeof(socklen_t));
    if (!before) return;
    out_ << '[' << value_in<int>(*before);
    if (after && after != before) out_ << " => " << value_in<int>(*after);
    out_ << ']';
  }

  // `size` bytes that hold no pointer to follow.
  void contents(const Buffers& from, Argument argument, std::uint64_t address,
                std::uint64_t size) const {
    const bool is_array = argument.link != syscalls::kNoLink;
    switch (argument.meaning) {
      case Meaning::kPathName:
      case Meaning::kTaskName:
        return from.path(address);
      case Meaning::kRandomBytes:
        return from.hex_data(address, size);
      case Meaning::kDirectoryEntries:
        return from.directory_entries(address, size);
      case Meaning::kCpuSet:
        return from.bit_set(address, size * 8);
      case Meaning::kAttributeValue: {
        const auto value = from.memory.at(address, size);
        return from.data(address, value && value->ends_with('\0') ? size - 1 : size);
      }
      case Meaning::kPlain:
        if (is_array && argument.size == 1) return from.data(address, size);
        break;
      default:
        break;
    }
    const auto bytes = from.memory.at(address, size);
    if (bytes && print_structure(out_, argument.meaning, *bytes)) return;
    if (size == sizeof(int) || argument.size == sizeof(int))
      return from.array(address, size / sizeof(int), sizeof(int),
                        [this](std::string_view item) { out_ << value_in<int>(item); });
    if (!bytes || is_array || size != sizeof(long)) return from.data(address, size);
    out_ << '[' << value_in<long>(*bytes) << ']';
  }

  void structure(const Buffers& from, Layout layout, std::uint64_t address) const {
    const auto bytes = from.memory.at(address, size_of(layout));
    if (!bytes || !print_structure(out_, layout, *bytes)) out_ << Pointer{address};
  }

  void messages(const Buffers& from, std::uint64_t address, std::uint64_t count,
                bool have_lengths) const {
    std::uint64_t next = address;
    from.array(address, count, sizeof(mmsghdr), [&](std::string_view item) {
      const auto entry = value_in<mmsghdr>(item);
      out_ << "{msg_hdr=";
      from.message(next, have_lengths ? entry.msg_len : UINT64_MAX, entry.msg_hdr.msg_namelen);
      if (have_lengths) out_ << ", msg_len=" << entry.msg_len;
      out_ << '}';
      next += sizeof entry;
    });
  }

  void poll_entry(std::string_view item) const {
    const auto entry = value_in<pollfd>(item);
    out_ << "{fd=" << entry.fd;
    if (entry.fd >= 0)
      out_ << ", events=" << Named{kPollEventNames, static_cast<std::uint16_t>(entry.events)};
    out_ << '}';
  }

  void input(const Buffers& from, Argument argument, std::uint64_t address) const {
    const std::uint64_t count = call_.linked(argument);
    switch (argument.kind) {
      case Kind::kPath:
      case Kind::kString:
        return from.string(address,
                           argument.meaning == Meaning::kAttributeName ? limit_ : SIZE_MAX);
      case Kind::kStringArray:
        return argument.meaning == Meaning::kEnvironment ? from.environment(address)
                                                         : from.strings(address);
      case Kind::kStruct:
      case Kind::kInOutStruct:
        return structure(from, Layout{argument.size}, address);
      case Kind::kSockaddr:
        return from.socket_address(address, count);
      case Kind::kData:
        return from.data(address, count);
      case Kind::kDataVector:
        return from.vector(address, count, UINT64_MAX);
      case Kind::kMessageIn:
        return from.message(address, UINT64_MAX, name_room(address));
      case Kind::kMessagesIn:
        return messages(from, address, count, false);
      case Kind::kQueueMessage:
        return from.data(address, sizeof(long) + count);
      case Kind::kPollSet:
        return from.array(address, count, sizeof(pollfd),
                          [this](std::string_view item) { poll_entry(item); });
      case Kind::kSelectSet:
        return from.bit_set(address, count);
      default:
        return contents(from, argument, address, count * argument.size);
    }
  }

  socklen_t name_room(std::uint64_t message) const {
    return value_in<msghdr>(call_.before.from(message)).msg_namelen;
  }

  bool is_filled(Argument argument) const {
    if (argument.kind == Kind::kOutInterrupted) return call_.result == -EINTR;
    if (argument.meaning == Meaning::kWaitStatus) return call_.result > 0;
    return !is_error(call_.result);
  }

  void output(Argument argument, std::uint64_t address) const {
    if (!is_filled(argument)) {
      if (argument.kind == Kind::kMessageOut && call_.before.at(address, sizeof(msghdr)))
        out_ << "{msg_namelen=" << name_room(address) << '}';
      else
        out_ << Pointer{address};
      return;
    }
    const Buffers from{out_, call_.after, limit_};
    const std::uint64_t count = call_.linked(argument);
    const std::uint64_t result = call_.result;
    switch (argument.kind) {
      case Kind::kOutResult:
        return contents(from, argument, address, std::min(result, count) * argument.size);
      case Kind::kOutSized: {
        const std::uint64_t length = call_.entry.arguments[argument.link];
        const socklen_t size = std::min(value_in<socklen_t>(call_.before.from(length)),
                                        value_in<socklen_t>(call_.after.from(length)));
        return argument.meaning == Meaning::kOptionValue ? contents(from, argument, address, size)
                                                         : from.socket_address(address, size);
      }
      case Kind::kOutVector:
        return from.vector(address, count, result);
      case Kind::kOutPages:
        out_ << Pointer{address};
        return;
      case Kind::kOutQueueMessage:
        return from.data(address, sizeof(long) + result);
      case Kind::kOutSiginfo:
        return structure(from, Layout::kSiginfo, address);
      case Kind::kOutEpollEvents:
        return from.array(address, result, sizeof(epoll_event), [this](std::string_view item) {
          print_structure(out_, Layout::kEpollEvent, item);
        });
      case Kind::kMessageOut:
        return from.message(address, result, name_room(address));
      case Kind::kMessagesOut:
        return messages(from, address, result, true);
      default:
        return contents(from, argument, address, count * argument.size);
    }
  }

  Text& out_;
  const Call& call_;
  const std::array<Argument, kArgumentCount>& row_;
  std::size_t limit_;
};

}  // namespace

std::uint64_t Call::linked(Argument argument) const {
  if (argument.link == syscalls::kNoLink) return 1;
  const Kind kind = row->arguments[argument.link].kind;
  const std::uint64_t value = entry.arguments[argument.link];
  return kind == Kind::kLong || kind == Kind::kLength ? value : static_cast<std::uint32_t>(value);
}

bool print_inputs(Text& out, Call& call, const Style& style) {
  const Printer printer(out, call, style);
  Separator comma(style.separator);
  for (call.unprinted = shown_arguments(call); call.unprinted.bits != 0; ++call.unprinted) {
    const int i = *call.unprinted;
    out << comma;
    if (is_output(call.row->arguments[i])) return true;
    printer.print(i);
    if (has_continuation(call.row->arguments[i])) return true;
  }
  // The row of a refused call does not say how many arguments it has.
  if (!comma.is_used() && call.row->where == syscalls::Where::kRefused) {
    for (const std::uint64_t value : call.entry.arguments) out << comma << Hex{value};
  }
  return false;
}

void print_outputs(Text& out, const Call& call, const Style& style) {
  const Printer printer(out, call, style);
  for (const int i : call.unprinted) {
    const bool is_first = i == *call.unprinted;
    const bool is_in_two_parts = has_continuation(call.row->arguments[i]);
    if (!is_first) out << style.separator;
    if (!is_first || !is_in_two_parts) printer.print(i);
    if (is_in_two_parts) printer.continuation(i);
  }
}

}  // namespace mvx::trace
