#include "variants/plugins/functions.h"

#include <sched.h>

#include <algorithm>
#include <array>
#include <optional>
#include <string_view>

#include "interpose/guest.h"
#include "interpose/rewriter.h"
#include "variants/engine/detour_table.h"
#include "variants/engine/pipeline.h"
#include "variants/plugins/host/host.h"
#include "variants/plugins/plugins.h"
#include "variants/state/buffer.h"
#include "variants/state/channel.h"

namespace variants {
namespace {

using interpose::Registers;
using protocol::FoundFunction;

// A call of such a function that has not returned yet.
struct OpenFunction {
  std::size_t index;
  Address stack_pointer;
  Address return_address;
  std::array<std::uint64_t, 6> arguments;
};

struct OpenFunctions {
  std::size_t count = 0;
  std::array<OpenFunction, 24> calls{};
};
MVX_PER_THREAD PerThread<OpenFunctions> open_functions;
// The FoundFunctions of the file that the thread is mapping.
MVX_PER_THREAD PerThread<Buffer> found_functions;

// What the leader's plugins have made of a call or a return.
struct Verdict {
  std::array<std::uint64_t, 7> values{};  // The arguments and the result.
  std::uint16_t changed = 0;              // A bit for each.
  bool is_answered = false;
  bool awaits_return = false;
  std::uint32_t unused = 0;
};

// Each with the index of its name.
constinit DetourTable<std::size_t, 512> installed;

std::array<std::uint64_t*, 7> places_in(Registers& registers) {
  return {&registers.rdi, &registers.rsi, &registers.rdx, &registers.rcx,
          &registers.r8,  &registers.r9,  &registers.rax};
}

void install(const FoundFunction& found, Address address, Range part) {
  const protocol::Detour& detour = found.detour;
  const Address start = address + (detour.file_offset - part.start);
  if (interpose::is_rewritten(start)) return;  // A quirk has detoured it already.
  installed.install(detour, start, found.index);
}

// These functions save their return address and return to it again later, when the monitor no
// longer knows where its stub should go.
bool may_return_twice(std::string_view name) {
  constexpr std::string_view kNames[] = {"setjmp", "sigsetjmp", "vfork", "getcontext",
                                         "swapcontext"};
  while (name.starts_with('_')) name.remove_prefix(1);
  return std::ranges::count(kNames, name) != 0;
}

Verdict ask_plugins(Replica& replica, const OpenFunction& open, bool returns) {
  const plugins::Entries* hooks = plugins_of(replica);
  if (hooks == nullptr || open.index >= hooks->function_count) return {};
  plugins::FunctionCall call{{.name = hooks->function_names[open.index],
                              .args = {},
                              .result = returns ? replica.thread.registers.rax : 0,
                              .return_address = open.return_address,
                              .tid = static_cast<int>(replica.tid)},
                             open.index};
  std::ranges::copy(open.arguments, call.function.args);
  const auto hook = returns ? reinterpret_cast<Address>(hooks->after_function)
                            : reinterpret_cast<Address>(hooks->before_function);
  Verdict verdict;
  verdict.is_answered =
      hook != 0 && interpose::call_guest(replica.thread, hook, &call) != 0 && !returns;
  verdict.awaits_return = hooks->after_function != nullptr && !verdict.is_answered &&
                          !may_return_twice(call.function.name);
  std::ranges::copy(call.function.args, verdict.values.begin());
  verdict.values.back() = call.function.result;
  for (std::size_t i = 0; i < open.arguments.size() && !returns; ++i)
    verdict.changed |= verdict.values[i] != open.arguments[i] ? 1U << i : 0;
  if (verdict.is_answered || (returns && call.function.result != replica.thread.registers.rax))
    verdict.changed |= 1U << open.arguments.size();
  return verdict;
}

// No signal is delivered, since no unwinder knows the stubs.
Verdict agree_on_verdict(Replica& replica, const OpenFunction& open, bool returns) {
  Call call = make_pseudo_call(replica, protocol::Pseudo::kFunction, {open.index});
  Verdict verdict = replica.leads() ? ask_plugins(replica, open, returns) : Verdict{};
  if (replica.is_crossbuild()) return verdict;
  announce_event(call);
  share(call, verdict);
  close_record(call);
  for (std::size_t i = 0; std::uint64_t* place : places_in(replica.thread.registers)) {
    if ((verdict.changed >> i & 1) != 0) *place = the_variant.from_leader(verdict.values[i]);
    ++i;
  }
  return verdict;
}

}  // namespace

void PluginFunctionHooks::on(stage::IdentifyingModule& at, Replica& replica) {
  const plugins::Entries* hooks = plugins_of(replica);
  found_functions.of(replica).clear();
  for (std::size_t i = 0; hooks != nullptr && i < hooks->function_count; ++i) {
    protocol::Detour& answer = replica.counters().detour_answer = {};
    ask(replica, make_message(replica, Topic::kFindFunction, hooks->function_names[i]),
        at.descriptor);
    if (answer.replaced_size != 0) found_functions.of(replica).push(FoundFunction{answer, i});
  }
}

void PluginFunctionHooks::on(stage::ModuleMapped& at, Replica& replica) {
  for (const FoundFunction& function : found_functions.of(replica).as<FoundFunction>()) {
    if (!replica.leads() || !at.part.contains(function.detour.file_offset)) continue;
    if (replica.records()) replica.writer.write<frames::Function>(function);
    install(function, at.address, at.part);
  }
  found_functions.of(replica).free();
  for (; replica.follows() && next_is<frames::Function>(replica); replica.reader.pop()) {
    if (!replica.is_crossbuild())
      install(next_frame(replica).as<frames::Function>(), at.address, at.part);
  }
}

void PluginFunctionHooks::on(stage::Inheriting& at, Replica& parent) {
  if ((at.request.flags & CLONE_VM) == 0) open_functions.of(at.child) = open_functions.of(parent);
}

bool enter_plugin_function(Replica& replica) {
  Registers& registers = replica.thread.registers;
  const std::optional<std::size_t> index = installed.find(registers.rip);
  if (!index) return false;

  OpenFunction open{*index, registers.rsp, load<Address>(registers.rsp).value_or(0), {}};
  for (std::size_t i = 0; i < open.arguments.size(); ++i)
    open.arguments[i] = *places_in(registers)[i];
  const Verdict verdict = agree_on_verdict(replica, open, false);
  if (verdict.is_answered) {
    registers.rip = open.return_address;
    registers.rsp += sizeof(Address);
  }
  // A longjmp leaves functions without returning, and soon overwrites the word.
  OpenFunctions& stack = open_functions.of(replica);
  while (stack.count != 0 &&
         !interpose::is_return_stub(
             load<Address>(stack.calls[stack.count - 1].stack_pointer).value_or(0)))
    --stack.count;
  if (verdict.awaits_return && stack.count < stack.calls.size()) {
    stack.calls[stack.count++] = open;
    store(registers.rsp, interpose::detour_return_stub());
  }
  return true;
}

bool return_from_plugin_function(Replica& replica) {
  Registers& registers = replica.thread.registers;
  OpenFunctions& stack = open_functions.of(replica);
  std::size_t depth = stack.count;
  while (depth != 0 && stack.calls[depth - 1].stack_pointer != registers.rsp - sizeof(Address))
    --depth;
  if (depth == 0) return false;
  stack.count = depth - 1;
  const OpenFunction& open = stack.calls[stack.count];
  registers.rip = open.return_address;
  // After a tail call, that is the stub again, for the caller.
  agree_on_verdict(replica, open, true);
  return true;
}

void carry_plugin_functions(Carrier& carrier) { installed.carry(carrier); }

void carry_open_functions(Carrier& carrier, const Replica& replica) {
  OpenFunctions& stack = open_functions.of(replica);
  for (OpenFunction& open : carrier.carry_first(stack.calls, stack.count))
    carrier.move(open.stack_pointer, open.return_address);
}

}  // namespace variants
