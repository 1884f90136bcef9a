#include "variants/tools/flow.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

#include "interpose/handler.h"
#include "interpose/jumps.h"
#include "interpose/signals.h"
#include "variants/channel.h"
#include "variants/domain.h"
#include "variants/evidence.h"
#include "variants/failover/keeper.h"
#include "variants/tools/tools.h"

namespace variants {
namespace {

using protocol::FlowSite;
using protocol::FlowTable;
using Mode = protocol::FlowSettings::Mode;

constinit FlowTable* table = nullptr;
constinit std::uint32_t executable = 0;

// Sites that have passed, each with its call, by a hash of that. A collision only costs a search.
constinit std::array<std::atomic<std::uint64_t>, 2048> checked_sites{};

const protocol::FlowSettings& settings() { return the_variant.run().tools.flow; }

std::uint64_t key_of(const Thread& thread, std::uint32_t number) {
  return thread.registers.rip * protocol::kCallCount + number;
}

std::atomic<std::uint64_t>& place_of(std::uint64_t key) {
  return checked_sites[(key * 0x9e3779b97f4a7c15 >> 32) % checked_sites.size()];
}

bool has_passed(const Replica& replica, std::uint32_t number) {
  const std::uint64_t key = key_of(replica.thread, number);
  return (table->transitions[replica.flow.state][number] || !settings().checks_order) &&
         place_of(key).load(std::memory_order_relaxed) == key;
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
  protocol::Message message = make_message(replica, protocol::Topic::kFlow);
  message.flow = step;
  const protocol::Entry made = message.divergence.leader = as_made(call.thread());
  const Call original(replica, made.number, made.arguments,
                      syscalls::describe(made.number, made.arguments));
  const interpose::ScopedDescriptor evidence(
      settings().mode == Mode::kLearn ? -1 : gather_evidence(original));
  ask(replica, message, evidence.get());
  if (settings().mode != Mode::kStop) return;
  accept_death(replica);
  for (;;) sys(SYS_kill, replica.thread.process->real_pid, SIGKILL);
}

[[gnu::noinline]] void check_slowly(Call& call, std::uint16_t state, std::uint32_t number) {
  const FlowSite site = site_of(call.replica, number);
  const std::span sites(reinterpret_cast<const FlowSite*>(table + 1), table->site_count);
  const protocol::FlowStep step{
      executable, state, settings().checks_order && !table->transitions[state][number],
      settings().checks_sites && !std::ranges::binary_search(sites, site), site};
  if (!step.is_new_order && !step.is_new_site) return;
  report(call, step);
  table->transitions[state][number] = true;
}

}  // namespace

std::uint32_t identify_build(Replica& replica, int descriptor, bool is_executable) {
  if (settings().mode == Mode::kOff) return 0;
  protocol::Message message = make_message(replica, protocol::Topic::kIdentify);
  message.index = is_executable ? 1 : 0;
  ask(replica, message, descriptor);
  return replica.counters().build_answer;
}

void start_flow(Replica& replica) {
  if (settings().mode == Mode::kOff) return;
  protocol::Message request = make_message(replica, protocol::Topic::kFetchFlowTable);
  request.index = executable = executable_module().build;
  const interpose::ScopedDescriptor file(fetch(request));
  const long size = sys(SYS_lseek, file.get(), 0, SEEK_END);
  // A table that stops the program is never changed.
  const long start = sys(SYS_mmap, interpose::reserve_monitor_range(size), size,
                         settings().mode == Mode::kStop ? PROT_READ : PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_FIXED_NOREPLACE, file.get(), 0);
  if (failed(start)) interpose::fail("cannot map the flow policy");
  table = reinterpret_cast<FlowTable*>(start);
}

void forget_checked_sites() {
  if (table == nullptr) return;
  for (std::atomic<std::uint64_t>& site : checked_sites) site.store(0, std::memory_order_relaxed);
}

bool take_known_step(Replica& replica) {
  const Thread& thread = replica.thread;
  if (is_vdso_call(thread)) return true;
  const std::uint32_t number = tool_number(thread);
  if (!replica.follows() && seldom(!has_passed(replica, number))) return false;
  replica.flow.step(number);
  return true;
}

void check_flow(Call& call) {
  Replica& replica = call.replica;
  if (mostly(take_known_step(replica))) return;
  const std::uint32_t number = tool_number(replica.thread);
  const std::uint16_t state = replica.flow.state;
  replica.flow.step(number);
  check_slowly(call, state, number);
  const std::uint64_t key = key_of(replica.thread, number);
  place_of(key).store(key, std::memory_order_relaxed);
}

void enter_handler_flow(Replica& replica) {
  FlowState& flow = replica.flow;
  flow.interrupted[flow.depth++ % flow.interrupted.size()] = {replica.thread.registers.rsp,
                                                              flow.state};
  flow.state = protocol::kHandlerStart;
}

// A handler may have left by longjmp, or changed the context that it returns to.
void leave_handler_flow(Replica& replica) {
  FlowState& flow = replica.flow;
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

}  // namespace variants
