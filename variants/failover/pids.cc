#include "variants/failover/pids.h"

#include <linux/sockios.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <span>

#include "variants/descriptors/kinds.h"
#include "variants/engine/buffers.h"
#include "variants/failover/pids_in_proc.h"
#include "variants/failover/timers.h"
#include "variants/state/virtual_pids.h"

namespace variants {
namespace {

using syscalls::Kind;
using syscalls::Purpose;

// For an argument that the kernel gets with other pids in it than the program has put there.
alignas(8) MVX_PER_THREAD PerThread<std::array<std::byte, 1280>> translated;

// A clock's id has the complement of the pid, above three bits for its kind.
constexpr int kClockPidShift = 3;
constexpr int kClockKinds = 7;

const protocol::Handover& handover() { return the_variant.run().handover; }

bool waits_for_group(const Call& call) {
  return call.description.arguments[0].is(Meaning::kWaitTarget) && call.integer(0) == P_PGID;
}

// These have a first argument that says what the second is.
bool names_pid(const Call& call) {
  const Argument first = call.description.arguments[0];
  if (first.is(Meaning::kWaitTarget)) return call.integer(0) == P_PID || call.integer(0) == P_PGID;
  return !first.is(Purpose::kPriorityTarget) || call.integer(0) != PRIO_USER;
}

void translate_at(Address place) {
  if (const auto pid = load<pid_t>(place)) store(place, translate_pid(*pid));
}

Address owner_in(Address start, Argument argument) { return start + argument.size - sizeof(pid_t); }

template <typename Visit>
void for_each_credentials(const msghdr& message, Visit visit) {
  for_each_control_message(message, [&](Address start, const auto& part) {
    if (part.level == SOL_SOCKET && part.type == SCM_CREDENTIALS) visit(start + sizeof part);
  });
}

// The kernel lets a process send only its real pid as a credential.
void translate_sent_credentials(Call& call) {
  auto& message = *reinterpret_cast<msghdr*>(translated.of(call.replica).data());
  message = load_message(call.arguments[1]);
  const std::span control = std::span(translated.of(call.replica)).subspan(sizeof message);
  if (message.msg_controllen == 0 || message.msg_controllen > control.size() ||
      !copy_from_program(control.data(), address_of(message.msg_control), message.msg_controllen))
    return;
  message.msg_control = control.data();
  const OwnMemory own(control.data(), control.size());
  for_each_credentials(message, translate_at);
  call.real[1] = address_of(&message);
}

// Translates a pid that the kernel may have noted under any earlier leader.
void make_known_at(Address place) {
  const protocol::Arena& arena = the_variant.arena();
  const pid_t real = load<pid_t>(place).value_or(0);
  for (std::uint32_t slot = 0; real > 0 && slot < arena.slots_used(); ++slot) {
    for (unsigned variant = 0; variant < arena.geometry().variant_count; ++variant) {
      if (arena.slot(variant, slot).real_tid == real) store(place, arena.ring(slot).tid);
    }
  }
}

void translate_stored_pids(const Call& call, long result) {
  for (const int i : call.description.after_call) {
    const Argument argument = call.description.arguments[i];
    const Address address = call.arguments[i];
    if (argument.is(Purpose::kOwner)) translate_at(owner_in(address, argument));
    if (argument.is(Purpose::kLockOwner)) make_known_at(address + offsetof(flock, l_pid));
    if (argument.is(Purpose::kPeerCredentials)) make_known_at(address);
    auto info = argument.is(Kind::kOutSiginfo) ? load<siginfo_t>(address) : std::nullopt;
    if (!info) continue;
    translate_sender(*info);
    store(address, *info);
  }
  if (!receives_messages(call.description)) return;
  for_each_message(call, result,
                   [](const msghdr& message) { for_each_credentials(message, make_known_at); });
}

}  // namespace

std::optional<std::uint32_t> slot_of(pid_t known) {
  const protocol::Arena& arena = the_variant.arena();
  for (std::uint32_t slot = 0; known > 0 && slot < arena.slots_used(); ++slot) {
    if (arena.ring(slot).tid == known && arena.slot(the_variant.id(), slot).real_tid > 0)
      return slot;
  }
  return std::nullopt;
}

pid_t own_tid_of(pid_t known) {
  const std::optional<std::uint32_t> slot = slot_of(known);
  return slot ? the_variant.arena().slot(the_variant.id(), *slot).real_tid.load() : 0;
}

std::optional<CpuClock> parse_cpu_clock(clockid_t clock) {
  constexpr int kOfDescriptor = 3;
  constexpr int kOfThread = 4;
  if (clock >= 0 || (clock & kClockKinds) == kOfDescriptor) return std::nullopt;
  return CpuClock{~(clock >> kClockPidShift), (clock & kOfThread) != 0};
}

void translate_arguments(Call& call) {
  const Argument third = call.description.arguments[2];
  std::byte* copy = translated.of(call.replica).data();
  if (third.is(Purpose::kOwner) && third.is(Kind::kIn) &&
      copy_from_program(copy, call.arguments[2], third.size)) {
    call.real[2] = address_of(copy);
    const OwnMemory own(copy, third.size);
    translate_at(owner_in(call.real[2], third));
  }
  if (call.description.arguments[1].is(Kind::kMessageIn)) translate_sent_credentials(call);
  if (call.description.arguments[0].is(Purpose::kTimerId))
    call.real[0] = real_timer(call.integer(0));
  if (call.description.arguments[0].meaning == Meaning::kClockId) {
    if (const std::optional<CpuClock> clock = parse_cpu_clock(call.integer(0)))
      call.real[0] =
          ~translate_pid(clock->pid) * (1 << kClockPidShift) | (call.integer(0) & kClockKinds);
  }
  for (const int i : call.description.pids) {
    const pid_t pid = call.integer(i);
    if (pid == 0 || pid == -1 || pid == INT32_MIN || !names_pid(call)) continue;
    if (pid < 0) {
      call.real[i] = -handover().translate(-pid, handover().group);
    } else {
      const bool is_group =
          call.description.arguments[i].is(Purpose::kGroupId) || waits_for_group(call);
      call.real[i] = is_group ? handover().translate(pid, handover().group) : translate_pid(pid);
    }
  }
}

long translate_result(const Call& call, long result) {
  translate_stored_pids(call, result);
  const Description& row = call.description;
  if (row.does(Action::kReadLink)) return name_known_pid_in_link(call, result);
  if (row.does(Action::kListFolder)) return list_known_pids(call, result);
  if (row.does(Action::kRead) && row.arguments[1].is(Kind::kOutResult) &&
      kind_of(call.replica, call.integer(0)) == DescriptorInfo::Kind::kSignals) {
    for (long at = 0; at < result; at += sizeof(signalfd_siginfo))
      translate_at(call.arguments[1] + at + offsetof(signalfd_siginfo, ssi_pid));
  }
  using enum syscalls::Returns;
  const auto pid = static_cast<pid_t>(result);
  if (row.returns == kGroupId) return handover().translate(pid, handover().group);
  if (row.returns == kSessionId) return handover().translate(pid, handover().session);
  return row.returns == kNoId ? result : translate_pid(pid);
}

}  // namespace variants
