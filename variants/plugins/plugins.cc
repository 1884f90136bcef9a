#include "variants/plugins/plugins.h"

#include <elf.h>
#include <sched.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <span>
#include <utility>

#include "interpose/guest.h"
#include "interpose/syscalls/equivalents.h"
#include "interpose/traps.h"
#include "rdtsc/traps.h"
#include "variants/isolation/staging.h"
#include "variants/state/channel.h"

namespace variants {
namespace {

using interpose::call_guest;

constinit std::span<const Elf64_auxv_t> auxiliary_vector;
constinit const plugins::Entries* entries = nullptr;
constinit std::atomic<bool> has_finished = false;

struct CurrentCall {
  bool awaits_result = false;
  mvx_call seen{};
};
MVX_PER_THREAD PerThread<CurrentCall> current_calls;

constexpr plugins::Services kServices{
    .park =
        [](const plugins::Entries* given) {
          if (given != nullptr) entries = given;
          interpose::park_guest();
        },
    .fail = [](const char* reason) { fail(reason); },
    .read = [](void* to, std::uint64_t from,
               std::size_t size) { return interpose::copy_readable_part(to, from, size); },
    .write = [](std::uint64_t to, const void* from,
                std::size_t size) { return copy_to_program(to, from, size) ? size : 0; }};

void load(Replica& replica) {
  std::array<int, 2> files{};
  fetch_all(make_message(replica, Topic::kFetchPluginHost), files);
  const ScopedDescriptor executable(files[0]);
  const ScopedDescriptor strings(files[1]);
  interpose::start_guest(replica.thread, {executable.get(),
                                          strings.get(),
                                          auxiliary_vector,
                                          {plugins::kServicesType, {address_of(&kServices)}}});
  if (entries->on_rdtsc != nullptr)
    rdtsc::require_traps(the_variant.has_followers() ? 0 : rdtsc::kCounterTrap);
}

[[gnu::noinline]] void enter(Replica& replica) {
  if (entries == nullptr) load(replica);
  interpose::enter_guest(replica.thread, reinterpret_cast<Address>(entries->create_thread));
}

mvx_call describe_for_plugins(const Call& call) {
  const interpose::Registers& own = call.thread().registers;
  const syscalls::Syscall& row = syscalls::find_syscall(static_cast<std::uint32_t>(own.rax));
  Arguments shown = arguments_in(own);
  std::ranges::transform(shown, shown.begin(), interpose::unless_guarded);
  const auto [a, b, c, d, e, f] = with_staged_inputs(call.replica, shown);
  return {.number = static_cast<std::uint32_t>(own.rax),
          .args = {a, b, c, d, e, f},
          .result = 0,
          .name = row.name,
          .site = own.rip,
          .tid = static_cast<int>(call.replica.tid),
          .from_vdso = is_vdso_call(call) ? std::uint8_t{1} : std::uint8_t{0},
          .path_args = row.description.paths.bits};
}

void end_plugins_of_thread(Replica& replica) {
  if (!interpose::has_entered_guest(replica.thread) || has_finished) return;
  call_guest(replica.thread, reinterpret_cast<Address>(entries->end_thread), nullptr);
  interpose::leave_guest(replica.thread);
}

// Returns the result for the program.
long show_result(Call& call, long result) {
  CurrentCall& current = current_calls.of(call.replica);
  if (!std::exchange(current.awaits_result, false)) return result;
  const plugins::Entries* hooks = plugins_of(call.replica);
  if (hooks == nullptr || result == kRestart || result == kNotStarted) return result;
  current.seen.result = result;
  call_guest(call.thread(), reinterpret_cast<Address>(hooks->after_call), &current.seen);
  return current.seen.result;
}

}  // namespace

const plugins::Entries* plugins_of(Replica& replica) {
  if (!settings().tools.has_plugins || !the_variant.leads() || has_finished) return nullptr;
  if (unlikely(!interpose::has_entered_guest(replica.thread))) enter(replica);
  return entries;
}

void PluginHooks::on(stage::ProgramStarting& at, Call& call) {
  auxiliary_vector = at.auxiliary;
  plugins_of(call.replica);
}

// The child of a fork returns from the call too.
void PluginHooks::on(stage::Inheriting& at, Replica& parent) {
  if ((at.request.flags & CLONE_VM) == 0) current_calls.of(at.child) = current_calls.of(parent);
}

// The child of a fork has none of the guest's threads, so it loads the plugins anew.
void PluginHooks::on(stage::ChildStarted& at, Replica& replica) {
  if (entries == nullptr || (at.request.flags & CLONE_VM) != 0) return;
  interpose::discard_guest(replica.thread);
  entries = nullptr;
  has_finished = false;
  plugins_of(replica);
}

void PluginHooks::on(stage::Exiting& at, Replica& replica) {
  // The child of a vfork shares its parent's plugins, which have to go on.
  if (!at.is_last || replica.thread.process->borrows_memory) return end_plugins_of_thread(replica);
  if (entries == nullptr || plugins_of(replica) == nullptr || has_finished.exchange(true)) return;
  interpose::expect_guest_to_exit();
  call_guest(replica.thread, reinterpret_cast<Address>(entries->finish), nullptr);
}

[[gnu::flatten]] void PluginHooks::on(stage::Admitting&, Call& call) {
  const plugins::Entries* hooks = plugins_of(call.replica);
  if (hooks == nullptr || (hooks->before_call == nullptr && hooks->after_call == nullptr)) return;
  CurrentCall& current = current_calls.of(call.replica);
  current.awaits_result = hooks->after_call != nullptr;
  mvx_call& seen = current.seen = describe_for_plugins(call);
  if (hooks->before_call == nullptr) return;
  if (call_guest(call.thread(), reinterpret_cast<Address>(hooks->before_call), &seen) != 0) {
    const bool can_fail = !call.description.has(syscalls::kCannotFail) && seen.from_vdso == 0;
    if (failed(seen.result) && can_fail) call.detail |= protocol::kInjected;
    call.answer = seen.result;
    return;
  }
  Arguments wanted;
  std::ranges::copy(seen.args, wanted.begin());
  auto number = static_cast<std::uint32_t>(call.thread().registers.rax);
  if (settings().tracks_descriptors()) syscalls::make_canonical(number, wanted);
  for (const int i : call.description.used) {
    if (wanted[i] == call.arguments[i]) continue;
    call.real[i] = wanted[i];
    // The monitor looks at paths, until the end of the call.
    if (call.description.paths.contains(i) && interpose::guest_range().contains(wanted[i]))
      call.thread().own_memory = interpose::guest_range();
  }
}

void PluginHooks::on(stage::Performed& at, Call& call) {
  at.returned = show_result(call, at.returned);
}

void PluginHooks::on(stage::Returning& at, Call& call) { show_result(call, at.returned); }

void PluginHooks::on(stage::CounterRead& at, Replica& replica) {
  const plugins::Entries* hooks = plugins_of(replica);
  if (hooks == nullptr || hooks->on_rdtsc == nullptr) return;

  call_guest(replica.thread, reinterpret_cast<Address>(hooks->on_rdtsc), &at.value);
}

void keep_auxiliary_vector(std::span<const Elf64_auxv_t> auxiliary) {
  auxiliary_vector = auxiliary;
}

}  // namespace variants

bool interpose::lift_instruction_traps(Thread& thread) {
  rdtsc::set_trap(thread.instruction_traps, false);
  return std::exchange(thread.instruction_traps, 0) != 0;
}
