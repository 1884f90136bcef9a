#include "variants/tools/tracing.h"

#include <linux/limits.h>
#include <linux/prctl.h>
#include <linux/sched.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/ucontext.h>
#include <sys/uio.h>

#include <algorithm>
#include <climits>
#include <csignal>
#include <ctime>
#include <utility>

#include "interpose/kernel_vdso.h"
#include "interpose/syscalls/layouts.h"
#include "rdtsc/traps.h"
#include "variants/engine/buffers.h"
#include "variants/engine/partial_output.h"

namespace variants {
namespace {

using protocol::Entry;

using syscalls::Kind;

MVX_PER_THREAD PerThread<bool> is_in_traced_call;

// Of an array or a structure, whatever the call says.
constexpr std::size_t kLargestArray = 64 * kKiB;

const protocol::Tracing& tracing() { return settings().tools.tracing; }

bool traces() { return tracing().is_on && the_variant.leads(); }

protocol::Stamp stamp(const Thread& thread) {
  timespec now{};
  const OwnMemory own(&now, sizeof now);
  if (tracing().wants_time &&
      ((thread.instruction_traps & rdtsc::kCounterTrap) != 0 ||
       !interpose::read_clock(SYS_clock_gettime, {CLOCK_REALTIME, address_of(&now)}))) {
    sys(SYS_clock_gettime, CLOCK_REALTIME, &now);
  }
  return {the_variant.run().note_count.fetch_add(1, std::memory_order_relaxed),
          now.tv_sec * kSecond + now.tv_nsec};
}

template <typename Kind>
void publish(Replica& replica, const typename Kind::Body& body) {
  replica.writer.write<Kind>(body);
  replica.writer.publish();
}

// Copies what one call's arguments point to into the ring.
class Capture {
 public:
  Capture(Replica& replica, const Entry& entry)
      : replica_(replica),
        arguments_(entry.arguments),

        row_(syscalls::describe(entry.number, entry.arguments)) {}

  [[gnu::noinline]] void inputs() const {
    for (const int i : row_.in_memory) input(row_.arguments[i], arguments_[i]);
    // These are printed, though the monitor leaves them to a handler.
    for (int i = 0; const Argument argument : row_.arguments) {
      const Address address = arguments_[i++];
      if (argument.is(Meaning::kCloneArguments)) memory(address, sizeof(clone_args));
      if (argument.is(Meaning::kSavedMask)) memory(address, sizeof(std::uint64_t));
      if (argument.is(Meaning::kTaskName) && argument.is(Kind::kUnused)) string(address, 16);
    }
  }

  [[gnu::noinline]] void outputs(long result) const {
    for (const int i : row_.used) {
      if (row_.arguments[i].kind == Kind::kOutInterrupted || !failed(result))
        output(row_.arguments[i], arguments_[i], result);
    }
  }

  void memory(Address address, std::size_t size) const {
    if (address != 0) record_with_address<frames::TracedMemory>(replica_, address, size);
  }

 private:
  std::uint64_t linked(Argument argument) const { return row_.amount_for(arguments_, argument); }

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
    const msghdr header = load_message(address);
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
  void structure(Argument argument, Address address) const {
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

  void input(Argument argument, Address address) const {
    switch (argument.kind) {
      case Kind::kPath:
      case Kind::kString:
        return string(address, PATH_MAX);
      case Kind::kStringArray:  // The arguments, which come first, or the environment.
        return strings(address, !argument.is(Meaning::kEnvironment));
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

  void output(Argument argument, Address address, std::uint64_t result) const {
    switch (argument.kind) {
      case Kind::kOutResult: {
        const std::uint64_t count = std::min(result, linked(argument));
        const bool is_data =
            row_.descriptors.bits != 0 && row_.paths.bits == 0 && !row_.does(Action::kListFolder);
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
  const Arguments& arguments_;

  const Description& row_;
};

[[gnu::noinline]] void publish_call(Replica& replica, const Entry& entry, bool from_vdso) {
  publish<frames::TracedCall>(replica,
                              {stamp(replica.thread), entry, static_cast<pid_t>(replica.tid),
                               static_cast<pid_t>(replica.process->pid), from_vdso ? 1U : 0U});
}

[[gnu::noinline]] void publish_return(Replica& replica, long result, bool is_injected = false) {
  publish<frames::TracedReturn>(replica, {stamp(replica.thread), result, is_injected ? 1U : 0U});
}

}  // namespace

void TracingHooks::on(stage::Admitting&, Call& call) {
  if (!traces()) return;
  // Without these the tracer could not say how a thread has ended.
  if (!tracing().calls[tool_number(call.thread())] &&
      !call.description.does(Action::kExitThread, Action::kExitProcess))
    return;
  Entry entry = as_made(call.thread());
  // It has no arguments, so the first stands for the mask that it restores.
  if (call.description.does(Action::kSigreturn))
    entry.arguments[0] = call.thread().registers.rsp + offsetof(ucontext_t, uc_sigmask);
  if (tracing().wants_memory) Capture(call.replica, entry).inputs();
  publish_call(call.replica, entry, is_vdso_call(call));
  is_in_traced_call.of(call.replica) = true;
}

void TracedResultHooks::on(stage::Returning& at, Call& call) {
  if (!traces() || !std::exchange(is_in_traced_call.of(call.replica), false)) return;
  if (call.has_set_registers)
    return publish_return(call.replica, static_cast<long>(call.thread().registers.rax));
  if (tracing().wants_memory) Capture(call.replica, as_made(call.thread())).outputs(at.returned);
  publish_return(call.replica, at.returned, (call.detail & protocol::kInjected) != 0);
}

void TracedResultHooks::on(stage::CounterRead& at, Replica& replica) {
  if (!traces() || !tracing().wants_counter) return;
  publish_call(replica, {static_cast<std::uint64_t>(at.instruction), {}}, false);
  publish_return(replica, static_cast<long>(at.value));
}

void TracingHooks::on(stage::TakingSignal& at, Replica& replica) {
  if (traces())
    publish<frames::TracedSignal>(
        replica,
        {stamp(replica.thread), at.info, static_cast<pid_t>(replica.tid), at.is_fatal ? 1U : 0U});
}

void TracingHooks::on(stage::ProgramStarting& at, Call& call) {
  Replica& replica = call.replica;
  if (!traces() || !tracing().calls[call.number]) return;
  if (at.first_path != nullptr) {
    // The monitor's own arguments follow the program's.
    const char*& end = const_cast<const char**>(at.arguments.data())[at.arguments.size()];
    const char* const next = std::exchange(end, nullptr);
    const Entry entry{call.number,
                      {address_of(at.first_path), address_of(at.arguments.data()),
                       address_of(at.environment.data())}};
    const OwnMemory own;
    Capture(replica, entry).inputs();
    publish_call(replica, entry, false);
    end = next;
  }
  publish_return(replica, 0);
}

}  // namespace variants
