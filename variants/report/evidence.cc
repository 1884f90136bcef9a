#include "variants/report/evidence.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <climits>
#include <string_view>

#include "variants/descriptors/peer_name.h"
#include "variants/descriptors/table.h"
#include "variants/engine/buffers.h"
#include "variants/engine/reading.h"
#include "variants/protocol/evidence.h"
#include "variants/protocol/messages.h"
#include "variants/report/history.h"
#include "variants/report/modules.h"
#include "variants/state/channel.h"

namespace variants {
namespace {

using protocol::DescriptorName;
using protocol::Evidence;

using syscalls::Kind;

constexpr std::size_t kRedZone = 128;

DescriptorName as_name(std::string_view text) {
  DescriptorName name{};
  std::ranges::copy(interpose::first(text, name.size() - 1), name.begin());
  return name;
}

DescriptorName name_of(const Replica& replica, int descriptor) {
  if (descriptor < 0) return {};
  if (replica.leads()) {
    sockaddr_storage peer{};
    socklen_t size = sizeof peer;
    sys(SYS_getpeername, descriptor, &peer, &size);
    const OwnMemory own(&peer, sizeof peer);
    DescriptorName name = as_name(peer_name(address_of(&peer), size).view());
    if (name[0] == '\0') read_link(descriptor, name);
    return name;
  }
  const Descriptor& held = descriptor_at(replica, descriptor);
  if (held.name[0] != '\0') return as_name(held.name.data());
  if (held.made_by != 0) return as_name(syscalls::find_syscall(held.made_by).name);
  constexpr std::string_view kStandard[] = {"standard input", "standard output", "standard error"};
  return as_name(descriptor < std::ssize(kStandard) ? kStandard[descriptor] : "");
}

bool is_string(Kind kind) { return kind == Kind::kPath || kind == Kind::kString; }

protocol::Sample sample_of(Range memory) {
  protocol::Sample sample{};
  sample.size = interpose::copy_readable_part(sample.bytes.data(), memory.start,
                                              std::min(memory.size(), sample.bytes.size()));
  sample.exists = memory.start != 0;
  sample.is_cut = sample.size < memory.size();
  return sample;
}

Range memory_of(const Call& call, int index) {
  const Argument argument = call.description.arguments[index];
  const Address address = call.arguments[index];
  if (is_string(argument.kind))
    return {address, address + interpose::string_length(address, PATH_MAX).value_or(0)};
  if (argument.kind == Kind::kData || argument.kind == Kind::kSockaddr)
    return {address, address + call.amount(argument.link)};
  return argument.is(Kind::kMessageIn) || argument.is(Kind::kDataVector) ? first_data_segment(call)
                                                                         : Range{};
}

// The arguments that reports show are the first in their calls that the kernel reads, or follow the
// first piece of such a one. So they are the leading frames.
void take_leaders_samples(const Call& call, protocol::Samples& samples) {
  Replica& replica = call.replica;
  const Description& description = description_of(call.leaders);
  for (const int i : description.in_memory) {
    const Kind kind = description.arguments[i].kind;
    if (kind == Kind::kLength || call.leaders.arguments[i] == 0) continue;
    const bool is_there = replica.reader.is_rereading() || peek_frame(replica) != nullptr;
    const bool is_shown = is_string(kind) || kind == Kind::kData || kind == Kind::kSockaddr ||
                          kind == Kind::kDataVector;
    if (!is_shown || !is_there || !next_is<frames::Input>(replica)) return;
    const Frame& frame = next_frame(replica);
    const Address start = address_of(frame.body());
    const OwnMemory own(frame.body(), frame.size);
    samples[i] =
        sample_of({start, start + frame.size - (is_string(kind) && frame.size != 0 ? 1 : 0)});
    if ((frame.detail & protocol::kLastPiece) == 0 || kind == Kind::kDataVector) return;
    replica.reader.pop();
  }
}

void add_followers_view(const Call& call, Evidence& evidence) {
  if (call.has_reached_inputs) {
    evidence.leader_samples = evidence.own_samples;
  } else {
    take_leaders_samples(call, evidence.leader_samples);
  }
  for (const int i : description_of(call.leaders).descriptors) {
    evidence.leader_descriptors[i] =
        name_of(call.replica, static_cast<int>(call.leaders.arguments[i]));
  }
  evidence.input = input_before(call);
  evidence.input_source = name_of(call.replica, evidence.input.descriptor);
}

}  // namespace

Range stack_to_copy(const interpose::Registers& registers) {
  // After an overflow, the stack pointer is in the guard.
  Address start = interpose::unless_guarded(registers.rsp - kRedZone);
  for (int i = 0; i < 16 && !load<char>(start); ++i) start = align_up(start + 1);
  return {start, start + protocol::kMaxStackCopy};
}

Evidence evidence_at(const interpose::Registers& registers) {
  Evidence evidence{};
  evidence.registers = std::bit_cast<decltype(evidence.registers)>(registers);
  interpose::copy_readable_part(evidence.code.data(), registers.rip, evidence.code.size());
  evidence.stack_start = stack_to_copy(registers).start;
  return evidence;
}

long write_evidence(Evidence& evidence, Range stack) {
  // A leader has the program's limit on file size, and a write past that would raise SIGXFSZ.
  rlimit limit{};
  sys(SYS_getrlimit, RLIMIT_FSIZE, &limit);
  if (limit.rlim_cur < kMiB) return -EFBIG;

  const Range heap = interpose::heap_of_program();
  evidence.heap_start = heap.start;
  evidence.heap_end = heap.end;
  evidence.first_stack_end = interpose::stack_top();
  evidence.module_count = all_modules().size();
  const long file = sys(SYS_memfd_create, "mvx-evidence", MFD_CLOEXEC);
  sys(SYS_lseek, file, sizeof evidence, SEEK_SET);
  sys(SYS_write, file, all_modules().data(), all_modules().size_bytes());
  evidence.stack_size = std::max(sys(SYS_write, file, stack.start, stack.size()), 0L);
  sys(SYS_pwrite64, file, &evidence, sizeof evidence, 0);
  return file;
}

long gather_evidence(const Call& call) {
  constexpr std::uint64_t kPageFault = 14;
  constexpr std::uint64_t kWriteAccess = 2;
  const Thread& thread = call.thread();
  Evidence evidence = evidence_at(thread.registers);
  evidence.is_page_fault = thread.fault.trap_number == kPageFault;
  evidence.was_writing = (thread.fault.error_code & kWriteAccess) != 0;
  for (const int i : call.description.in_memory)
    evidence.own_samples[i] = sample_of(memory_of(call, i));
  for (const int i : call.description.descriptors)
    evidence.own_descriptors[i] = name_of(call.replica, call.integer(i));
  if (call.follows()) add_followers_view(call, evidence);

  const Locked locked(call.replica);
  return write_evidence(evidence, stack_to_copy(thread.registers));
}

void send_evidence(const Call& call, std::uint32_t index) {
  send(call.replica, make_message(call.replica, Topic::kEvidence, index),
       ScopedDescriptor(gather_evidence(call)).get());
}

}  // namespace variants
