#include "variants/tools/flow.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <optional>
#include <span>
#include <utility>

#include "interpose/jumps.h"
#include "variants/engine/thread_end.h"
#include "variants/report/evidence.h"
#include "variants/state/channel.h"

namespace variants {
namespace {

using protocol::FlowSite;
using protocol::FlowTable;
using Mode = protocol::FlowSettings::Mode;

struct FlowState {
  struct Interrupted {
    Address stack_pointer;
    std::uint16_t state;
  };

  std::uint16_t state = protocol::kProgramStart;
  std::optional<std::uint16_t> before;  // During a call, in case that has to be made again.
  std::uint32_t depth = 0;
  std::array<Interrupted, 8> interrupted{};
};
MVX_PER_THREAD PerThread<FlowState> states;

constinit FlowTable* table = nullptr;
constinit std::uint32_t executable = 0;

// Sites that have passed, each with its call, by a hash of that. A collision only costs a search.
constinit std::array<std::atomic<std::uint64_t>, 2048> checked_sites{};

const protocol::FlowSettings& policy() { return settings().tools.flow; }

std::uint64_t key_of(const Thread& thread, std::uint32_t number) {
  return thread.registers.rip * protocol::kCallCount + number;
}

std::atomic<std::uint64_t>& place_of(std::uint64_t key) {
  return checked_sites[(key * 0x9e3779b97f4a7c15 >> 32) % checked_sites.size()];
}

FlowSite site_of(const Replica& replica, std::uint32_t number) {
  const Address address = replica.thread.registers.rip - interpose::kSiteSize;
  const Locked locked(replica);
  const protocol::Module* module = module_at(address);
  if (module == nullptr) return {number, protocol::kGeneratedCode, 0};
  return {number, module->build, address - module->start + module->file_offset};
}

void report(Call& call, const protocol::FlowStep& step) {
  Replica& replica = call.replica;
  Message message = make_message(replica, Topic::kFlow);
  message.flow = step;
  const protocol::Entry made = message.divergence.leader = as_made(call.thread());
  const Call original(replica, made.number, made.arguments);
  const ScopedDescriptor evidence(policy().mode == Mode::kLearn ? -1 : gather_evidence(original));
  ask(replica, message, evidence.get());
  if (policy().mode != Mode::kStop) return;
  accept_death(replica);
  for (;;) sys(SYS_kill, replica.thread.process->real_pid, SIGKILL);
}

[[gnu::noinline]] void check_slowly(Call& call, std::uint16_t state, std::uint32_t number) {
  const FlowSite site = site_of(call.replica, number);
  const std::span sites(reinterpret_cast<const FlowSite*>(table + 1), table->site_count);
  const protocol::FlowStep step{
      executable, state, policy().checks_order && !table->transitions[state][number],
      policy().checks_sites && !std::ranges::binary_search(sites, site), site};
  if (!step.is_new_order && !step.is_new_site) return;
  report(call, step);
  table->transitions[state][number] = true;
}

}  // namespace

void FlowHooks::on(stage::IdentifyingModule& at, Replica& replica) {
  if (policy().mode == Mode::kOff) return;
  ask(replica, make_message(replica, Topic::kIdentify, at.is_executable ? 1 : 0), at.descriptor);
  at.module.build = replica.counters().build_answer;
}

void load_flow_table(const Replica& replica) {
  if (policy().mode == Mode::kOff) return;
  const ScopedDescriptor file(fetch(
      make_message(replica, Topic::kFetchFlowTable, executable = all_modules().front().build)));
  const long size = sys(SYS_lseek, file.get(), 0, SEEK_END);
  // A table that stops the program is never changed.
  const long start =
      interpose::map_own_memory(interpose::reserve_monitor_range(size), size,
                                policy().mode == Mode::kStop ? PROT_READ : PROT_READ | PROT_WRITE,
                                MAP_PRIVATE | MAP_FIXED_NOREPLACE, file.get(), 0);
  if (failed(start)) fail("cannot map the flow policy");
  table = reinterpret_cast<FlowTable*>(start);
}

void FlowHooks::on(stage::ProgramLoaded&, Call& call) { load_flow_table(call.replica); }

void FlowHooks::on(stage::ModuleGone&, Replica&) {
  if (table == nullptr) return;
  for (std::atomic<std::uint64_t>& site : checked_sites) site.store(0, std::memory_order_relaxed);
}

void FlowHooks::on(stage::Inheriting& at, Replica& parent) {
  states.of(at.child) = states.of(parent);
  states.of(at.child).before.reset();
}

void FlowHooks::on(stage::Admitting&, Call& call) {
  if (is_vdso_call(call)) return;
  FlowState& flow = states.of(call.replica);
  const std::uint32_t number = tool_number(call.thread());
  const std::uint16_t state = std::exchange(flow.state, number);
  flow.before = state;
  if (call.follows()) return;
  const std::uint64_t key = key_of(call.thread(), number);
  if (likely((table->transitions[state][number] || !policy().checks_order) &&
             place_of(key).load(std::memory_order_relaxed) == key))
    return;
  check_slowly(call, state, number);
  place_of(key).store(key, std::memory_order_relaxed);
}

void FlowHooks::on(stage::Repeating&, Replica& replica) {
  FlowState& flow = states.of(replica);
  flow.state = flow.before.value_or(flow.state);
}

void FlowHooks::on(stage::RecordEnding&, Call& call) { states.of(call.replica).before.reset(); }

void FlowHooks::on(stage::TakingSignal&, Replica& replica) {
  FlowState& flow = states.of(replica);
  flow.interrupted[flow.depth++ % flow.interrupted.size()] = {replica.thread.registers.rsp,
                                                              flow.state};
  flow.state = protocol::kHandlerStart;
}

// A handler may have left by longjmp, or changed the context that it returns to.
void FlowHooks::on(stage::LeftHandler&, Replica& replica) {
  FlowState& flow = states.of(replica);
  const auto entry = [&](std::uint32_t age) {
    return flow.interrupted[(flow.depth - age) % flow.interrupted.size()];
  };
  std::uint32_t age = 1;
  for (std::uint32_t older = std::min<std::uint32_t>(flow.depth, flow.interrupted.size());
       older > 0; --older) {
    if (entry(older).stack_pointer == replica.thread.registers.rsp) age = older;
  }
  if (flow.depth == 0) return;
  flow.state = entry(age).state;
  flow.depth -= age;
}

void carry_flow_state(Carrier& carrier, const Replica& replica) {
  carrier.carry(states.of(replica));
  for (FlowState::Interrupted& entry : states.of(replica).interrupted)
    carrier.move(entry.stack_pointer);
}

}  // namespace variants
