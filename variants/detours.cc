#include "variants/detours.h"

#include <algorithm>
#include <utility>

#include "interpose/program_memory.h"
#include "interpose/rewriter.h"
#include "variants/builds/following.h"
#include "variants/detour_table.h"
#include "variants/exchange.h"
#include "variants/preemption.h"
#include "variants/signal_delivery.h"

namespace variants {
namespace {

using Kind = protocol::Detour::Kind;

constinit DetourTable<const protocol::Detour*, 256> installed;
constinit bool stale_input_is_detoured = false;

std::uint64_t function_argument(const interpose::Registers& registers, std::size_t index) {
  return std::array{registers.rdi, registers.rsi, registers.rdx, registers.rcx}[index];
}

void await_return(Replica& replica, Address buffer, std::size_t size) {
  // Of detoured functions that call each other, the outermost is the one that counts.
  if (is_in_detour(replica)) return;
  const Address stack = replica.thread.registers.rsp;
  replica.detour = {stack, interpose::load<Address>(stack).value_or(0), buffer, size};
  interpose::store(stack, interpose::detour_return_stub());
}

}  // namespace

bool announce_detour(Call& call) {
  Replica& replica = call.replica;
  while (replica.follows() && !replica.loose() && replica.next_is(Tag::kPreempted))
    follow_preemption(replica);
  return announce_event(call);
}

void install_detours(std::uint32_t known_file, Address address, interpose::Range part) {
  const protocol::KnownFile& file = the_variant.run().known_files[known_file];
  for (const protocol::Detour& detour : std::span(file.detours).first(file.detour_count)) {
    if (!part.contains(detour.file_offset)) continue;
    installed.install(detour, address + (detour.file_offset - part.start), &detour);
    stale_input_is_detoured |= detour.kind == Kind::kStaleInput;
  }
}

bool has_stale_input_detour() { return stale_input_is_detoured; }

bool is_in_detour(const Replica& replica) {
  // A longjmp leaves a function without returning, and soon overwrites that word.
  return replica.detour.stack_pointer != 0 &&
         interpose::is_return_stub(
             interpose::load<Address>(replica.detour.stack_pointer).value_or(0));
}

void enter_detour(Replica& replica) {
  interpose::Registers& registers = replica.thread.registers;
  const std::optional<const protocol::Detour*> found = installed.find(registers.rip);
  if (replica.alone() || !found) return;
  const protocol::Detour& detour = **found;
  const Address buffer = function_argument(registers, detour.buffer_argument);
  const std::size_t size =
      std::max(static_cast<int>(function_argument(registers, detour.size_argument)), 0);
  if (detour.kind == Kind::kOutput) return await_return(replica, buffer, size);
  if (detour.kind == Kind::kInTurn) return await_return(replica, 0, 0);

  Call call = make_pseudo_call(replica, protocol::Pseudo::kDetour,
                               {detour.kind == Kind::kSeedInEax ? 0 : size});
  if (!announce_detour(call)) return;
  if (detour.kind == Kind::kSeed) {
    copy_memory(call, buffer, size);
  } else if (detour.kind == Kind::kStaleInput) {
    check_memory(call, {.outgoing = true, .stale_pointers = true}, buffer, size);
  } else {
    std::uint64_t seed = registers.rax;
    share(call, seed);
    // In a build that has no seed here, rax may be a pointer.
    if (seed <= UINT32_MAX && registers.rax <= UINT32_MAX) registers.rax = seed;
  }
  close_record(call);  // No signal is delivered, since no unwinder knows the moved instructions.
}

void return_from_detour(Replica& replica) {
  const OpenDetour detour = replica.detour;
  replica.thread.registers.rip = detour.return_address;
  Call call = make_pseudo_call(replica, protocol::Pseudo::kDetour, {detour.size});
  const bool is_shared = announce_detour(call);
  replica.detour = {};
  if (!is_shared) return end_without_record(call);
  if (detour.size != 0) copy_memory(call, detour.buffer, detour.size);
  end_event(call);
}

}  // namespace variants
