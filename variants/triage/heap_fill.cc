#include "variants/triage/heap_fill.h"

#include <algorithm>
#include <array>

#include "interpose/rewriter.h"
#include "variants/protocol/diversity.h"
#include "variants/triage/block_sizes.h"

namespace variants {
namespace {

using Kind = protocol::Detour::Kind;

// Filling more would make a program use memory that it has only reserved.
constexpr std::size_t kMostFilled = kMiB;

// A call of the allocator that has not returned yet.
struct Allocation {
  Address stack_pointer = 0;
  Address return_address = 0;
  std::size_t size = 0;
  std::size_t defined_size = 0;  // So many of the block's first bytes stay as they are.
};
MVX_PER_THREAD PerThread<Allocation> allocations;

constinit BlockSizes blocks;

bool is_allocating(const Replica& replica) {
  // A longjmp leaves a function without returning, and soon overwrites its return address.
  const Address slot = allocations.of(replica).stack_pointer;
  return slot != 0 && interpose::is_return_stub(load<Address>(slot).value_or(0));
}

template <std::uint8_t kByte>
void fill(Address start, std::size_t size) {
  static constexpr auto kBytes = [] {
    std::array<std::uint8_t, 1024> bytes;
    bytes.fill(kByte);
    return bytes;
  }();
  size = std::min(size, kMostFilled);
  for (std::size_t done = 0; done < size; done += kBytes.size())
    copy_to_program(start + done, kBytes.data(), std::min(size - done, kBytes.size()));
}

void reveal_on_stack(const Replica& replica) {
  reveal_return_address(replica, {0, interpose::kAddressLimit}, 0);
}

}  // namespace

void reveal_return_address(const Replica& replica, Range stack, Address copy) {
  const Allocation& open = allocations.of(replica);
  if (is_allocating(replica) &&
      stack.contains(Range{open.stack_pointer, open.stack_pointer + sizeof(Address)}))
    store(copy + (open.stack_pointer - stack.start), open.return_address);
}

void HeapFillHooks::on(stage::EnteringDetour& at, Replica& replica) {
  const protocol::Detour& detour = at.detour;
  at.is_done = detour.is_for_heap();
  if (!at.is_done) return;
  interpose::Registers& registers = replica.thread.registers;
  const std::uint64_t first = function_argument(registers, detour.buffer_argument);
  const Locked locked(replica, true);
  const bool takes_block = detour.kind == Kind::kFrees || detour.kind == Kind::kReallocates;
  const std::optional<std::size_t> old_size = takes_block ? blocks.take(first) : std::nullopt;
  // One of the allocator's functions may use another, and then only the outer one counts.
  if (is_allocating(replica)) return;
  if (detour.kind == Kind::kFrees) return fill<protocol::kFreedFill>(first, old_size.value_or(0));

  Allocation& open = allocations.of(replica);
  open = {registers.rsp, load<Address>(registers.rsp).value_or(0),
          function_argument(registers, detour.size_argument)};
  if (detour.kind == Kind::kAllocatesCleared) open.defined_size = open.size *= first;
  // Of a block that has come from another function, any part may be defined.
  if (detour.kind == Kind::kReallocates && first != 0)
    open.defined_size = std::min(old_size.value_or(open.size), open.size);
  store(registers.rsp, interpose::detour_return_stub());
}

void HeapFillHooks::on(stage::LeavingDetour& at, Replica& replica) {
  interpose::Registers& registers = replica.thread.registers;
  at.is_done = registers.rsp == allocations.of(replica).stack_pointer + sizeof(Address);
  if (!at.is_done) return;
  const Allocation done = std::exchange(allocations.of(replica), {});
  registers.rip = done.return_address;
  if (registers.rax == 0) return;
  const Locked locked(replica, true);
  blocks.put(registers.rax, done.size);
  fill<protocol::kFreshFill>(registers.rax + done.defined_size, done.size - done.defined_size);
}

void HeapFillHooks::on(stage::Reporting&, const Call& call) { reveal_on_stack(call.replica); }

void HeapFillHooks::on(stage::TakingSignal& at, Replica& replica) {
  if (at.is_fatal) reveal_on_stack(replica);
}

}  // namespace variants
