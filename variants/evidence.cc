#include "variants/evidence.h"

#include <sys/mman.h>
#include <sys/socket.h>

#include <algorithm>

#include "interpose/address_space.h"
#include "interpose/program_memory.h"
#include "variants/builds/call_classes.h"
#include "variants/builds/peer_name.h"
#include "variants/holdings.h"
#include "variants/tools/flow.h"

namespace variants {
namespace {

using interpose::address_of;
using interpose::load;
using interpose::Range;
using protocol::DescriptorName;
using protocol::Evidence;
using protocol::Module;
using syscalls::Kind;

constexpr std::size_t kRedZone = 128;

constinit std::array<Module, protocol::kMaxModules> modules{};
constinit std::size_t module_count = 0;

template <std::size_t kSize>
void read_link(int descriptor, std::array<char, kSize>& to) {
  interpose::Text<32> link;
  sys(SYS_readlink, (link << "/proc/self/fd/" << descriptor).c_str(), to.data(), to.size() - 1);
}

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
    DescriptorName name = as_name(peer_name(address_of(&peer), size).view());
    if (name[0] == '\0') read_link(descriptor, name);
    return name;
  }
  const Holding& held = holding(replica, descriptor);
  if (held.name[0] != '\0') return as_name(held.name.data());
  if (held.made_by != 0) return as_name(syscalls::find_syscall(held.made_by).name);
  constexpr std::string_view kStandard[] = {"standard input", "standard output", "standard error"};
  return as_name(descriptor < std::ssize(kStandard) ? kStandard[descriptor] : "");
}

Range first_segment(Address vector) {
  const iovec segment = load<iovec>(vector).value_or(iovec{});
  return {address_of(segment.iov_base), address_of(segment.iov_base) + segment.iov_len};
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
  const syscalls::Argument argument = call.description.arguments[index];
  const Address address = call.arguments[index];
  if (is_string(argument.kind))
    return {address, address + interpose::string_length(address, PATH_MAX).value_or(0)};
  if (argument.kind == Kind::kData || argument.kind == Kind::kSockaddr)
    return {address, address + call.amount(argument.link)};
  if (argument.kind == Kind::kMessageIn)
    return first_segment(address_of(load<msghdr>(address).value_or(msghdr{}).msg_iov));
  return argument.kind == Kind::kDataVector ? first_segment(address) : Range{};
}

// The arguments that reports show are the first in their calls that the kernel reads, or follow the
// first piece of such a one. So they are the leading frames.
void take_leaders_samples(const Call& call, protocol::Samples& samples) {
  Replica& replica = call.replica;
  const syscalls::Description& description = description_of(call.leaders);
  for (const int i : description.in_memory) {
    const Kind kind = description.arguments[i].kind;
    if (kind == Kind::kLength || call.leaders.arguments[i] == 0) continue;
    const bool is_there = !replica.replay.empty() || replica.peek() != nullptr;
    const bool is_shown = is_string(kind) || kind == Kind::kData || kind == Kind::kSockaddr ||
                          kind == Kind::kDataVector;
    if (!is_shown || !is_there || !replica.next_is(Tag::kInput)) return;
    const Frame& frame = replica.next();
    const Address start = address_of(frame.body());
    samples[i] =
        sample_of({start, start + frame.size - (is_string(kind) && frame.size != 0 ? 1 : 0)});
    if ((frame.detail & protocol::kLastPiece) == 0 || kind == Kind::kDataVector) return;
    replica.pop();
  }
}

// The last on the call's own descriptor, or else the last of all.
const protocol::Input& input_before(const Call& call) {
  const Replica& replica = call.replica;
  const auto recent = [&](std::size_t age) -> auto& {
    return replica.inputs[(replica.input_count - 1 - age) % replica.inputs.size()];
  };
  for (std::size_t age = 0;
       age < replica.inputs.size() && (call.description.descriptors.bits & 1) != 0; ++age) {
    if (recent(age).size != 0 && recent(age).descriptor == call.integer(0)) return recent(age);
  }
  return recent(0);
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

Module identify_module(const Call& call, int descriptor) {
  Module module{};
  struct stat status{};
  sys(SYS_fstat, descriptor, &status);
  module.identity = {status.st_dev, status.st_ino};
  read_link(descriptor, module.path);
  module.build = identify_build(call.replica, descriptor, call.for_loader && module_count == 0);
  return module;
}

void forget_modules(Range range) {
  const auto is_gone = [&](const Module& module) {
    return range.overlaps({module.start, module.end});
  };
  const std::size_t gone =
      std::ranges::remove_if(std::span(modules).first(module_count), is_gone).size();
  module_count -= gone;
  if (gone != 0) forget_checked_sites();
}

const Module* module_at(Address address) {
  for (const Module& module : std::span(modules).first(module_count)) {
    if (Range{module.start, module.end}.contains(address)) return &module;
  }
  return nullptr;
}

void note_module(Module module, Address address, Range part) {
  module.start = address;
  module.end = address + part.size();
  module.file_offset = part.start;
  forget_modules({module.start, module.end});
  if (module_count < modules.size()) modules[module_count++] = module;
}

const Module& executable_module() { return modules.front(); }

void note_input(const Call& call, long result) {
  Range bytes{call.arguments[1], call.arguments[1] + result};
  if (result <= 0 || (call.detail & protocol::kLoads) != 0) return;
  if (call.number == SYS_readv) {
    bytes = first_segment(call.arguments[1]);
  } else if (call.number == SYS_recvmsg) {
    bytes = first_segment(address_of(load<msghdr>(call.arguments[1]).value_or(msghdr{}).msg_iov));
  } else if (call.number != SYS_read && call.number != SYS_recvfrom) {
    return;
  }
  Replica& replica = call.replica;
  if (replica.loose() && holding(replica, call.integer(0)).state == Holding::State::kPrivate)
    return;
  remember_input(replica, call.integer(0),
                 {bytes.start, bytes.start + std::min<std::size_t>(result, bytes.size())});
}

void remember_input(Replica& replica, int descriptor, Range bytes) {
  protocol::Input& input = replica.inputs[replica.input_count++ % replica.inputs.size()];
  input.descriptor = descriptor;
  input.size = bytes.size();
  interpose::copy_from_program(input.bytes.data(), bytes.start,
                               std::min(input.size, input.bytes.size()));
}

long gather_evidence(const Call& call) {
  // A leader has the program's limit, and would get SIGXFSZ.
  rlimit limit{};
  sys(SYS_getrlimit, RLIMIT_FSIZE, &limit);
  if (limit.rlim_cur < interpose::kMiB) return -EFBIG;

  Evidence evidence{};
  evidence.registers = std::bit_cast<decltype(evidence.registers)>(call.thread().registers);
  for (const int i : call.description.in_memory)
    evidence.own_samples[i] = sample_of(memory_of(call, i));
  for (const int i : call.description.descriptors)
    evidence.own_descriptors[i] = name_of(call.replica, call.integer(i));
  if (call.replica.follows()) add_followers_view(call, evidence);

  const long file = sys(SYS_memfd_create, "mvx-evidence", MFD_CLOEXEC);
  const Locked locked(call.replica);
  const Range heap = interpose::heap_of_program();
  evidence.heap_start = heap.start;
  evidence.heap_end = heap.end;
  evidence.first_stack_end = interpose::stack_top();
  evidence.module_count = module_count;
  // After an overflow, the stack pointer is in the guard.
  evidence.stack_start = call.thread().registers.rsp - kRedZone;
  for (int i = 0; i < 16 && !load<char>(evidence.stack_start); ++i)
    evidence.stack_start = interpose::align_up(evidence.stack_start + 1);

  sys(SYS_lseek, file, sizeof evidence, SEEK_SET);
  sys(SYS_write, file, modules.data(), module_count * sizeof(Module));
  evidence.stack_size =
      std::max(sys(SYS_write, file, evidence.stack_start, protocol::kMaxStackCopy), 0L);
  sys(SYS_pwrite64, file, &evidence, sizeof evidence, 0);
  return file;
}

}  // namespace variants
