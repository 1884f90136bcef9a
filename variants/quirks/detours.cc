#include "variants/quirks/detours.h"

#include <algorithm>
#include <array>
#include <optional>
#include <span>

#include "interpose/rewriter.h"
#include "variants/engine/detour_table.h"
#include "variants/engine/pipeline.h"
#include "variants/quirks/stale_pointers.h"

namespace variants {
namespace {

using Kind = protocol::Detour::Kind;

constinit DetourTable<protocol::Detour, 256> installed;

// A call of a detoured function that has not returned yet.
struct OpenDetour {
  Address stack_pointer = 0;
  Address return_address = 0;
  Address buffer = 0;
  std::size_t size = 0;
  Kind kind = Kind::kOutput;
};
MVX_PER_THREAD PerThread<OpenDetour> open_detours;

// A copy of the leader's string, for a follower whose own is another.
constinit struct alignas(kPageSize) {
  std::array<char, 256> text;
} adopted{};

void share_string(Replica& replica, std::uint64_t& argument) {
  constexpr std::uint64_t kNoSize = UINT64_MAX;  // So that no other detour's record matches.
  Call call = make_pseudo_call(replica, protocol::Pseudo::kDetour, {kNoSize});
  if (!announce_event(call)) return;
  decltype(adopted.text) string{};
  if (call.leads() && failed(interpose::copy_string(string, argument))) string = {};
  share(call, string);
  // The monitor's memory is at another place in each variant, so a copy keeps its own.
  if (replica.is_crossbuild() && string.front() != '\0' && string.back() == '\0') {
    argument = address_of((adopted.text = string).data());
    interpose::lend_to_program(std::as_bytes(std::span(adopted.text)));
  }
  close_record(call);
}

void skip_function(interpose::Registers& registers) {
  registers.rax = 0;
  registers.rip = load<Address>(registers.rsp).value_or(0);
  registers.rsp += sizeof(Address);
}

void await_return(Replica& replica, Kind kind, Address buffer = 0, std::size_t size = 0) {
  // When detoured functions call each other, only the return of the outermost is awaited.
  if (is_in_detour(replica)) return;
  const Address stack = replica.thread.registers.rsp;
  open_detours.of(replica) = {stack, load<Address>(stack).value_or(0), buffer, size, kind};
  store(stack, interpose::detour_return_stub());
}

}  // namespace

std::uint64_t& function_argument(interpose::Registers& registers, std::size_t index) {
  return *std::array{&registers.rdi, &registers.rsi, &registers.rdx,
                     &registers.rcx, &registers.r8,  &registers.r9}[index];
}

void install_detours(const stage::PatchingCode& code) {
  const auto& [file, address, part] = code;
  for (const protocol::Detour& detour : std::span(file.detours).first(file.detour_count)) {
    if (!part.contains(detour.file_offset)) continue;
    if (detour.is_for_heap() && !(settings().fills_heap && the_variant.is_perturbed())) continue;
    installed.install(detour, address + (detour.file_offset - part.start), detour);
    if (detour.kind == Kind::kStaleInput) expect_stale_pointers();
  }
}

void inherit_detour(const Replica& parent, const ThreadVariables& child) {
  open_detours.of(child) = open_detours.of(parent);
}

bool is_in_detour(const Replica& replica) {
  // A longjmp leaves a function without returning, and soon overwrites that word.
  return open_detours.of(replica).stack_pointer != 0 &&
         interpose::is_return_stub(
             load<Address>(open_detours.of(replica).stack_pointer).value_or(0));
}

void enter_detour(Replica& replica) {
  interpose::Registers& registers = replica.thread.registers;
  const std::optional<protocol::Detour> found = installed.find(registers.rip);
  if (replica.alone() || !found) return;
  const protocol::Detour& detour = *found;
  if (detour.kind == Kind::kSkipped) return skip_function(registers);
  if (detour.kind == Kind::kString)
    return share_string(replica, function_argument(registers, detour.buffer_argument));
  if (detour.kind >= Kind::kPlaintext) {
    run_hooks(stage::EnteringDetour{detour}, replica);
    return;
  }
  const Address buffer = function_argument(registers, detour.buffer_argument);
  const std::size_t size =
      std::max(static_cast<int>(function_argument(registers, detour.size_argument)), 0);
  if (detour.kind == Kind::kOutput) return await_return(replica, detour.kind, buffer, size);
  if (detour.kind == Kind::kInTurn || detour.kind == Kind::kResult)
    return await_return(replica, detour.kind);

  Call call = make_pseudo_call(replica, protocol::Pseudo::kDetour,
                               {detour.kind == Kind::kSeedInEax ? 0 : size});
  if (!announce_event(call)) return;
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
  if (run_hooks(stage::LeavingDetour{}, replica).is_done) return;
  const OpenDetour detour = open_detours.of(replica);
  replica.thread.registers.rip = detour.return_address;
  Call call = make_pseudo_call(replica, protocol::Pseudo::kDetour, {detour.size});
  const bool is_shared = announce_event(call);
  open_detours.of(replica) = {};
  if (!is_shared) return end_without_record(call);
  if (detour.size != 0) copy_memory(call, detour.buffer, detour.size);
  if (detour.kind == Kind::kResult) share(call, replica.thread.registers.rax);
  end_event(call);
}

void carry_detours(Carrier& carrier) { installed.carry(carrier); }

void carry_open_detour(Carrier& carrier, const Replica& replica) {
  OpenDetour& open = open_detours.of(replica);
  carrier.carry(open.size, open.kind);
  carrier.carry_moved(open.stack_pointer, open.return_address, open.buffer);
}

}  // namespace variants
