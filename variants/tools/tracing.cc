#include "variants/tools/tracing.h"

#include <linux/limits.h>
#include <linux/prctl.h>
#include <linux/sched.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/ucontext.h>

#include <utility>

#include "interpose/kernel_vdso.h"
#include "interpose/program_memory.h"
#include "interpose/syscalls/layouts.h"
#include "rdtsc/traps.h"
#include "variants/arguments.h"
#include "variants/tools/tools.h"

namespace variants {
namespace {

using interpose::address_of;
using interpose::load;
using protocol::Entry;
using protocol::Note;
using syscalls::Kind;

// Of an array or a structure, whatever the call says.
constexpr std::size_t kLargestArray = 64 * interpose::kKiB;

const protocol::Tracing& tracing() { return the_variant.run().tools.tracing; }

bool traces() { return tracing().is_on && the_variant.leads(); }

protocol::Stamp stamp(const Thread& thread) {
  timespec now{};
  if (tracing().wants_time &&
      ((thread.instruction_traps & rdtsc::kCounterTrap) != 0 ||
       !interpose::read_clock(SYS_clock_gettime, {CLOCK_REALTIME, address_of(&now)}))) {
    sys(SYS_clock_gettime, CLOCK_REALTIME, &now);
  }
  return {the_variant.run().note_count.fetch_add(1, std::memory_order_relaxed),
          now.tv_sec * ringbuf::kSecond + now.tv_nsec};
}

template <typename T>
void publish(Replica& replica, Note note, const T& body) {
  replica.write(Tag::kNote, static_cast<std::uint16_t>(note), body);
  replica.producer().publish();
}

// Copies what one call's arguments point to into the ring.
class Capture {
 public:
  Capture(Replica& replica, const Entry& entry)
      : replica_(replica),
        arguments_(entry.arguments),
        number_(entry.number),
        row_(syscalls::describe(entry.number, entry.arguments)) {}

  void inputs() const {
    for (const int i : row_.in_memory) input(row_.arguments[i], arguments_[i]);
    if (number_ == SYS_clone3) memory(arguments_[0], sizeof(clone_args));
    if (number_ == SYS_rt_sigreturn) memory(arguments_[0], sizeof(std::uint64_t));
    if (number_ == SYS_prctl && static_cast<int>(arguments_[0]) == PR_SET_NAME)
      string(arguments_[1], 16);
  }

  void outputs(long result) const {
    for (const int i : row_.used) {
      if (row_.arguments[i].kind == Kind::kOutInterrupted || !failed(result))
        output(row_.arguments[i], arguments_[i], result);
    }
  }

  void memory(Address address, std::size_t size) const {
    constexpr std::size_t kPieceSize = ringbuf::kMaxFrameSize - sizeof address;
    while (size != 0 && address != 0) {
      const std::size_t wanted = std::min(size, kPieceSize);
      std::byte* body = replica_.producer().reserve(sizeof address + wanted);
      *reinterpret_cast<Address*>(body) = address;
      const std::size_t got = interpose::copy_readable_part(body + sizeof address, address, wanted);
      if (got == 0) return;
      replica_.producer().commit(static_cast<std::uint16_t>(Tag::kNote),
                                 static_cast<std::uint16_t>(Note::kMemory), sizeof address + got);
      address += got;
      size -= got;
    }
  }

 private:
  std::uint64_t linked(syscalls::Argument argument) const {
    if (argument.link == syscalls::kNoLink) return 1;
    const Kind kind = row_.arguments[argument.link].kind;
    const std::uint64_t value = arguments_[argument.link];
    return kind == Kind::kLong || kind == Kind::kLength ? value : static_cast<std::uint32_t>(value);
  }

  void array(Address address, std::uint64_t count, std::size_t size) const {
    memory(address, std::min(std::min(count, kLargestArray) * size, kLargestArray));
  }

  void data(Address address, std::uint64_t size) const {
    memory(address, std::min<std::uint64_t>(size, tracing().data_limit));
  }

  void string(Address address, std::size_t limit) const {
    if (const auto length = interpose::string_length(address, limit))
      memory(address, std::min(*length + 1, limit));
  }

  void strings(Address list, bool with_text) const {
    std::size_t count = 0;
    for (;; ++count) {
      const Address text = load<Address>(list + count * sizeof list).value_or(0);
      if (text == 0) break;
      if (with_text && count < tracing().data_limit)
        string(text, std::size_t{tracing().data_limit} + 1);
    }
    memory(list, (count + 1) * sizeof list);
  }

  void vector(Address segments, std::uint64_t count, std::uint64_t filled) const {
    array(segments, count, sizeof(iovec));
    for_each_segment(segments, std::min<std::uint64_t>(count, tracing().data_limit), {0, filled},
                     [this](Address address, std::size_t size) { data(address, size); });
  }

  void message(Address address, std::uint64_t filled) const {
    const msghdr header = load<msghdr>(address).value_or(msghdr{});
    memory(address, sizeof header);
    array(address_of(header.msg_name), header.msg_namelen, 1);
    vector(address_of(header.msg_iov), header.msg_iovlen, filled);
    array(address_of(header.msg_control), header.msg_controllen, 1);
  }

  void messages(Address address, std::uint64_t count) const {
    count = std::min<std::uint64_t>(count, Call::kMaxMessages);
    array(address, count, sizeof(mmsghdr));
    for (std::size_t i = 0; i < count; ++i) message(address + i * sizeof(mmsghdr), UINT64_MAX);
  }

  // What the kernel both reads and writes, and plain structures.
  void structure(syscalls::Argument argument, Address address) const {
    switch (argument.kind) {
      case Kind::kStruct:
      case Kind::kInOutStruct:
        return memory(address, size_of(syscalls::Layout{argument.size}));
      case Kind::kPollSet:
        return array(address, linked(argument), sizeof(pollfd));
      case Kind::kSelectSet:
        return array(address, (linked(argument) + 63) / 64, sizeof(long));
      default:
        return array(address, linked(argument), argument.size);
    }
  }

  void input(syscalls::Argument argument, Address address) const {
    switch (argument.kind) {
      case Kind::kPath:
      case Kind::kString:
        return string(address, PATH_MAX);
      case Kind::kStringArray:  // The arguments, which come first, or the environment.
        return strings(address, address == arguments_[number_ == SYS_execveat ? 2 : 1]);
      case Kind::kSockaddr:
        return array(address, linked(argument), 1);
      case Kind::kData:
        return data(address, linked(argument));
      case Kind::kDataVector:
        return vector(address, linked(argument), UINT64_MAX);
      case Kind::kMessageIn:
        return message(address, UINT64_MAX);
      case Kind::kMessagesIn:
        return messages(address, linked(argument));
      case Kind::kQueueMessage:
        return array(address, sizeof(long) + linked(argument), 1);
      case Kind::kMessageOut:
        return memory(address, sizeof(msghdr));
      case Kind::kOutSized:
        return memory(arguments_[argument.link], sizeof(socklen_t));
      default:
        if (argument.kind == Kind::kIn || argument.kind == Kind::kStruct ||
            argument.kind >= Kind::kInOut)
          structure(argument, address);
    }
  }

  void output(syscalls::Argument argument, Address address, std::uint64_t result) const {
    switch (argument.kind) {
      case Kind::kOutResult: {
        const std::uint64_t count = std::min(result, linked(argument));
        const bool is_data = row_.descriptors.bits != 0 && row_.paths.bits == 0 &&
                             number_ != SYS_getdents64 && number_ != SYS_getdents;
        return is_data ? data(address, count * argument.size)
                       : array(address, count, argument.size);
      }
      case Kind::kOutSized:
        memory(arguments_[argument.link], sizeof(socklen_t));
        return array(address, load<socklen_t>(arguments_[argument.link]).value_or(0), 1);
      case Kind::kOutVector:
        return vector(address, linked(argument), result);
      case Kind::kOutQueueMessage:
        return array(address, sizeof(long) + result, 1);
      case Kind::kOutSiginfo:
        return memory(address, sizeof(siginfo_t));
      case Kind::kOutEpollEvents:
        return array(address, result, sizeof(epoll_event));
      case Kind::kMessageOut:
        return message(address, result);
      case Kind::kMessagesOut:
        return messages(address, result);
      default:
        if (argument.kind == Kind::kAddress || argument.kind >= Kind::kOut)
          structure(argument, address);
    }
  }

  Replica& replica_;
  const syscalls::Arguments& arguments_;
  std::uint64_t number_;
  const syscalls::Description& row_;
};

void note_call(Replica& replica, const Entry& entry, bool from_vdso) {
  publish(replica, Note::kCall,
          protocol::TracedCall{stamp(replica.thread), entry, static_cast<pid_t>(replica.tid),
                               static_cast<pid_t>(replica.process->pid), from_vdso ? 1U : 0U});
}

void note_return(Replica& replica, long result, bool is_injected = false) {
  publish(replica, Note::kReturn,
          protocol::TracedReturn{stamp(replica.thread), result, is_injected ? 1U : 0U});
}

}  // namespace

void trace_call(Call& call) {
  const std::uint32_t number = tool_number(call.thread());
  // Without these the tracer could not say how a thread has ended.
  const bool is_wanted = tracing().calls[number] || number == SYS_exit || number == SYS_exit_group;
  if (!is_wanted || !traces()) return;
  Entry entry = as_made(call.thread());
  // It has no arguments, so the first stands for the mask that it restores.
  if (number == SYS_rt_sigreturn)
    entry.arguments[0] = call.thread().registers.rsp + offsetof(ucontext_t, uc_sigmask);
  if (tracing().wants_memory) Capture(call.replica, entry).inputs();
  note_call(call.replica, entry, is_vdso_call(call.thread()));
  call.replica.is_in_traced_call = true;
}

void trace_return(Call& call, long result) {
  call.replica.is_in_traced_call = false;
  if (!traces()) return;
  if (call.has_set_registers)
    return note_return(call.replica, static_cast<long>(call.thread().registers.rax));
  if (tracing().wants_memory) Capture(call.replica, as_made(call.thread())).outputs(result);
  note_return(call.replica, result, (call.detail & protocol::kInjected) != 0);
}

void trace_counter(Replica& replica, protocol::Pseudo instruction, std::uint64_t counter) {
  if (!traces() || !tracing().wants_counter) return;
  note_call(replica, {static_cast<std::uint64_t>(instruction), {}}, false);
  note_return(replica, static_cast<long>(counter));
}

void trace_signal(Replica& replica, const siginfo_t& info, bool is_fatal) {
  if (traces())
    publish(replica, Note::kSignal,
            protocol::TracedSignal{stamp(replica.thread), info, static_cast<pid_t>(replica.tid),
                                   is_fatal ? 1U : 0U});
}

void trace_start(Replica& replica, const char* first_path, interpose::Strings arguments,
                 interpose::Strings environment) {
  if (!traces() || !tracing().calls[SYS_execve]) return;
  if (first_path != nullptr) {
    // The monitor's own arguments follow the program's.
    const char*& end = const_cast<const char**>(arguments.data())[arguments.size()];
    const char* const next = std::exchange(end, nullptr);
    const Entry entry{
        SYS_execve,
        {address_of(first_path), address_of(arguments.data()), address_of(environment.data())}};
    Capture(replica, entry).inputs();
    note_call(replica, entry, false);
    end = next;
  }
  note_return(replica, 0);
}

}  // namespace variants
