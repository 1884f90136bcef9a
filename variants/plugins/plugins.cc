#include "variants/plugins/plugins.h"

#include "interpose/guest.h"
#include "interpose/handler.h"
#include "interpose/program_memory.h"
#include "interpose/syscalls/equivalents.h"
#include "interpose/traps.h"
#include "rdtsc/traps.h"
#include "variants/channel.h"
#include "variants/tools/tools.h"

namespace variants {
namespace {

using interpose::address_of;
using interpose::call_guest;

constinit std::span<const Elf64_auxv_t> auxiliary_vector;
constinit const plugins::Entries* entries = nullptr;
constinit std::atomic<bool> has_finished = false;

constexpr plugins::Services kServices{
    .park =
        [](const plugins::Entries* given) {
          if (given != nullptr) entries = given;
          interpose::park_guest();
        },
    .fail = [](const char* reason) { interpose::fail(reason); },
    .read = [](void* to, std::uint64_t from,
               std::size_t size) { return interpose::copy_readable_part(to, from, size); },
    .write =
        [](std::uint64_t to, const void* from, std::size_t size) {
          return interpose::copy_to_program(to, from, size) ? size : 0;
        }};

void load(Replica& replica) {
  std::array<int, 2> files{};
  fetch_all(make_message(replica, protocol::Topic::kFetchPluginHost), files);
  const interpose::ScopedDescriptor executable(files[0]);
  const interpose::ScopedDescriptor strings(files[1]);
  interpose::start_guest(replica.thread, {executable.get(),
                                          strings.get(),
                                          auxiliary_vector,
                                          {plugins::kServicesType, {address_of(&kServices)}}});
  if (entries->on_rdtsc != nullptr)
    rdtsc::require_traps(the_variant.has_followers() ? 0 : rdtsc::kCounterTrap);
}

mvx_call describe_for_plugins(const Call& call) {
  const protocol::Entry own = as_made(call.thread());
  mvx_call description{.number = static_cast<long>(own.number),
                       .args = {},
                       .result = 0,
                       .name = syscalls::find_syscall(own.number).name,
                       .site = call.thread().registers.rip,
                       .tid = static_cast<int>(call.replica.tid),
                       .from_vdso = is_vdso_call(call.thread()) ? std::uint8_t{1} : std::uint8_t{0},
                       .path_args = syscalls::find_syscall(own.number).description.paths.bits};
  std::ranges::copy(own.arguments, description.args);
  return description;
}

}  // namespace

const plugins::Entries* plugins_of(Replica& replica) {
  if (!the_variant.run().tools.has_plugins || !the_variant.leads() || has_finished) return nullptr;
  if (!interpose::has_entered_guest(replica.thread)) [[unlikely]] {
    if (entries == nullptr) load(replica);
    interpose::enter_guest(replica.thread, reinterpret_cast<Address>(entries->create_thread));
  }
  return entries;
}

void start_plugins(Replica& replica, std::span<const Elf64_auxv_t> auxiliary) {
  auxiliary_vector = auxiliary;
  plugins_of(replica);
}

void restart_plugins(Replica& replica) {
  if (entries == nullptr) return;
  interpose::discard_guest(replica.thread);
  entries = nullptr;
  has_finished = false;
  plugins_of(replica);
}

void end_plugins_of_thread(Replica& replica) {
  if (!interpose::has_entered_guest(replica.thread) || has_finished) return;
  call_guest(replica.thread, reinterpret_cast<Address>(entries->end_thread), nullptr);
  interpose::leave_guest(replica.thread);
}

void finish_plugins(Replica& replica) {
  // The child of a vfork has its parent's.
  if (replica.thread.process->borrows_memory) return end_plugins_of_thread(replica);
  if (entries == nullptr || plugins_of(replica) == nullptr || has_finished.exchange(true)) return;
  interpose::expect_guest_to_exit();
  call_guest(replica.thread, reinterpret_cast<Address>(entries->finish), nullptr);
}

void plugins_before_call(Call& call) {
  const plugins::Entries* hooks = plugins_of(call.replica);
  if (hooks == nullptr || (hooks->before_call == nullptr && hooks->after_call == nullptr)) return;
  mvx_call& seen = call.for_plugins = describe_for_plugins(call);
  call.awaits_plugins = hooks->after_call != nullptr;
  if (hooks->before_call == nullptr) return;
  if (call_guest(call.thread(), reinterpret_cast<Address>(hooks->before_call), &seen) != 0) {
    const bool can_fail = !call.description.has(syscalls::kCannotFail) && seen.from_vdso == 0;
    if (failed(seen.result) && can_fail) call.detail |= protocol::kInjected;
    call.answer = seen.result;
    return;
  }
  syscalls::Arguments wanted;
  std::ranges::copy(seen.args, wanted.begin());
  auto number = static_cast<std::uint32_t>(call.thread().registers.rax);
  if (the_variant.run().keeps_books) syscalls::make_canonical(number, wanted);
  for (const int i : call.description.used) {
    if (wanted[i] != call.arguments[i]) call.real[i] = wanted[i];
  }
}

long plugins_after_call(Call& call, long result) {
  call.awaits_plugins = false;
  const plugins::Entries* hooks = plugins_of(call.replica);
  if (hooks == nullptr || result == interpose::kRestart || result == interpose::kNotStarted)
    return result;
  call.for_plugins.result = result;
  call_guest(call.thread(), reinterpret_cast<Address>(hooks->after_call), &call.for_plugins);
  return call.for_plugins.result;
}

void plugins_on_counter(Replica& replica, std::uint32_t& low, std::uint32_t& high) {
  const plugins::Entries* hooks = plugins_of(replica);
  if (hooks == nullptr || hooks->on_rdtsc == nullptr) return;
  std::uint64_t counter = std::uint64_t{high} << 32 | low;
  call_guest(replica.thread, reinterpret_cast<Address>(hooks->on_rdtsc), &counter);
  low = counter;
  high = counter >> 32;
}

}  // namespace variants

bool interpose::lift_instruction_traps(Thread& thread) {
  rdtsc::set_trap(thread.instruction_traps, false);
  return std::exchange(thread.instruction_traps, 0) != 0;
}
