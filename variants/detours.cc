#include "variants/detours.h"

#include <algorithm>

#include "interpose/program_memory.h"
#include "interpose/rewriter.h"
#include "variants/exchange.h"
#include "variants/preemption.h"
#include "variants/signal_delivery.h"

namespace variants {
namespace {

struct Installed {
  Address entry = 0;
  std::uint8_t buffer_argument = 0;
  std::uint8_t size_argument = 0;
};

// Old entries stay when a library is unloaded, and make way in turn.
constinit std::array<Installed, 64> installed{};
constinit std::size_t installed_count = 0;

std::uint64_t function_argument(const interpose::Registers& registers, std::size_t index) {
  return std::array{registers.rdi, registers.rsi, registers.rdx, registers.rcx}[index];
}

}  // namespace

void install_detours(std::uint32_t known_file, Address address, interpose::Range part) {
  for (const protocol::Detour& detour : the_variant.run().known_files[known_file].detours) {
    if (detour.replaced_size == 0 || !part.contains(detour.file_offset)) continue;
    const Address entry = interpose::detour_function(
        address + (detour.file_offset - part.start), detour.replaced_size,
        std::span(detour.replaced).first(detour.replaced_size));
    if (entry == 0) continue;
    auto* place = std::ranges::find(installed, entry, &Installed::entry);
    if (place == installed.end()) place = &installed[installed_count++ % installed.size()];
    *place = {entry, detour.buffer_argument, detour.size_argument};
  }
}

void enter_detour(Replica& replica) {
  const interpose::Registers& registers = replica.thread.registers;
  const auto* function = std::ranges::find(installed, registers.rip, &Installed::entry);
  // Of detoured functions that call each other, the outermost is the one that counts.
  const bool nested =
      interpose::load<Address>(replica.detour.stack_pointer) == interpose::detour_return_stub();
  if (replica.alone() || function == installed.end() || nested) return;
  const int size = static_cast<int>(function_argument(registers, function->size_argument));
  replica.detour = {.stack_pointer = registers.rsp,
                    .return_address = interpose::load<Address>(registers.rsp).value_or(0),
                    .buffer = function_argument(registers, function->buffer_argument),
                    .size = static_cast<std::size_t>(std::max(size, 0))};
  interpose::store(registers.rsp, interpose::detour_return_stub());
}

void return_from_detour(Replica& replica) {
  const OpenDetour detour = replica.detour;
  replica.detour = {};
  replica.thread.registers.rip = detour.return_address;
  while (replica.follows() && replica.next_is(Tag::kPreempted)) follow_preemption(replica);
  Call call =
      make_pseudo_call(replica, protocol::Pseudo::kDetour, {detour.size, detour.return_address});
  announce(call);
  copy_memory(call, detour.buffer, detour.size);
  end_event(call);
}

}  // namespace variants
