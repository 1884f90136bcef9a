#include "mvx/supervisor/supervisor.h"

#include <climits>
#include <ranges>

#include "mvx/base/proc.h"
#include "mvx/process/addressed_variables.h"

namespace mvx {
namespace {

using protocol::Topic;

constexpr Duration kCheckPeriod = std::chrono::milliseconds(200);

// In another pid namespace, a new process and its parent know it by another pid.
pid_t announced_pid(const Received& received, bool is_leaders) {
  if (is_leaders && !received.message.from_parent) return received.sender;
  if (!is_leaders || received.attached.empty()) return received.message.real_pid;
  // One that is gone still has to be seen to end, so it gets a pid that no process can have.
  const pid_t pid = pid_of_pidfd(received.first());
  return pid > 0 ? pid : INT_MAX - static_cast<pid_t>(received.message.slot);
}

}  // namespace

Feature::Feature(Supervisor& supervisor)
    : supervisor_(supervisor),
      options_(supervisor.options),
      arena_(supervisor.arena),
      processes_(supervisor.processes) {}

void Feature::on(Topic topic, From from, Dispatcher::Handler handler) const {
  supervisor_.messages.on(topic, from, std::move(handler));
}

Supervisor::Supervisor(const RunOptions& run_options)
    : options(run_options),
      origin(startup.origin()),
      first_builds(plan_builds(options)),
      rules(options.rules.empty() ? RulesFile{} : read_rules(options.rules)),
      arena(options, first_builds, rules.rules),
      file_store(arena.run(), options),
      processes(loop, [this](ProcessId process) { on_process_end(process); }),
      messages(loop, arena, processes, [this] { check_followers(true); }),
      launcher(startup, arena, options.quirks),
      tap(arena) {
  for (unsigned id = 0; id < first_builds.size(); ++id) variants.push_back({id, first_builds[id]});
  messages.on(Topic::kStarted, From::kAnyone, std::bind_front(&Supervisor::on_process_start, this));
  messages.on(Topic::kCannotRun, From::kVariant, std::bind_front(&Supervisor::on_cannot_run, this));
}

Supervisor::~Supervisor() {
  tap.stop();  // Its thread calls into features.
  while (!features_.empty()) features_.pop_back();
}

// In a replay, the first program has been taken from the recording by now.
void Supervisor::find_programs() {
  Program& first = variants.front().program;
  if (!arena.settings().is_replay) first = launcher.prepare(first_builds.front(), origin);
  for (Variant& variant : variants | std::views::drop(1)) {
    Build& build = variant.build;
    // A replay starts in the recorded folder, where a relative path would name another file.
    if (arena.settings().is_replay)
      build.path = build.has_own_program
                       ? std::filesystem::absolute(find_program(build.command.front())).native()
                       : first.path;
    variant.program = variant.number < options.copies() ? first : launcher.prepare(build, origin);
  }
}

void Supervisor::start_variants() {
  // The leader starts first, since the others' environment may have to name it.
  if (!arena.settings().is_replay) {
    launch(0, variants.front(), kFirstSlot);
    const pid_t pid = variants.front().first_pid;
    for (Variant& variant : variants) readdress(variant.program.environment, getpid(), pid);
    readdress(origin.environment, getpid(), pid);
  }
  notify(&Feature::on_start);
  tap.start();
  for (unsigned id = 1; id < variants.size(); ++id) launch(id, variants[id], first_slot);
  if (!arena.settings().is_replay) startup.close_inherited_descriptors();
}

void Supervisor::launch(unsigned id, Variant& variant, std::uint32_t slot) {
  notify(&Feature::before_launch, id, variant.build);
  std::optional<KillSwitch> kill_switch(std::in_place);
  const pid_t pid = launcher.launch(id, slot, variant.program, origin, *kill_switch,
                                    messages.open_channel(id).get());
  arena.slot(id, slot).real_pid = pid;
  // The program's first process may have ended before a follower was seeded.
  if (slot == kFirstSlot && (arena.settings().is_replay || !first_status()))
    variant.first_pid = pid;
  if (id != leader()) variant.group = std::exchange(kill_switch, std::nullopt);
  // A follower leaves its process group if it is promoted, so it also needs a switch of its own.
  if (id != leader() && kills_by_pid(id)) kill_switch.emplace().tie_to(pid);
  processes.add({pid, id, slot}, std::move(kill_switch));
}

Ending Supervisor::run() {
  start_variants();
  loop.watch(signals.descriptor(), [this] { on_signals(); });
  while (!processes.empty() || !first_status() ||
         std::ranges::any_of(features_, &Feature::is_busy)) {
    loop.run_once(std::exchange(next_wait_, kCheckPeriod));
    notify(&Feature::after_events);
    check_followers(Clock::now() - checked_at_ < kCheckPeriod);
  }
  on_signals();  // This reaps the last children.
  notify(&Feature::after_events);
  for (const auto& feature : std::views::reverse(features_)) {
    try {
      feature->on_finish();
    } catch (const Error& error) {
      fail(error);
    }
  }
  if (failure) throw Error(*failure);
  return exit_status ? Ending{*exit_status} : Ending::like_process(first_status().value_or(0));
}

// The leader overwrites what an evicted follower has yet to read. Such a follower must therefore be
// dropped before anything that it says or does is taken for a divergence.
void Supervisor::check_followers(bool if_evicted_only) {
  if (if_evicted_only && arena.run().followers.evicted == 0) return;
  const Clock::time_point now = Clock::now();
  // A long gap means that mvx was stopped itself, so that time says nothing about the followers.
  const Duration elapsed = std::min(now - std::exchange(checked_at_, now), 2 * kCheckPeriod);
  notify(&Feature::check_followers, elapsed, arena.run().followers.evicted.exchange(0));
  arena.rings().tidy();
}

void Supervisor::on_signals() {
  signals.forward(processes, leader());
  signals.reap([this](pid_t pid, int status) {
    if (processes.find(pid)) statuses_[pid] = status;
    for (Variant& variant : variants) {
      if (pid == variant.first_pid && !variant.first_status) variant.first_status = status;
    }
  });
}

// A new process is announced twice, by itself and by its parent, since either may be killed first.
void Supervisor::on_process_start(const Received& received) {
  const protocol::Message& message = received.message;
  const pid_t pid = announced_pid(received, message.variant == leader());
  const ProcessId process{pid, message.variant, message.slot};
  // A follower must not get mvx to kill, or wait for, a process of its choosing.
  const std::optional<ProcessId> sender = processes.find(received.sender);
  const bool plausible = message.from_parent ? sender && sender->variant == process.variant
                                             : received.sender == process.pid;
  if (!plausible) return;

  std::uint32_t& announced = variants[process.variant].announced[process.slot];
  const auto is_new_child = [&] {
    const std::optional<pid_t> parent = message.from_parent ? parent_of(process.pid) : std::nullopt;
    return message.generation == arena.slot(process.variant, process.slot).generation &&
           (!parent || parent == getpid() || processes.find(*parent)) &&
           !processes.find(process.pid) && !processes.has(process.variant, process.slot) &&
           (is_replayed(process.variant) ||
            (process.slot < arena.slots_used() &&
             message.generation == arena.ring(process.slot).generation));
  };
  if (static_cast<std::int32_t>(message.generation - announced) > 0 && is_new_child()) {
    announced = message.generation;
    arena.slot(process.variant, process.slot).real_pid = pid;
    std::optional<KillSwitch> kill_switch;
    if (kills_by_pid(process.variant)) kill_switch.emplace().tie_to(process.pid);
    processes.add(process, std::move(kill_switch));
    if (kills_by_pid(process.variant) && variants[process.variant].end_state)
      processes.send_signal(process.pid, SIGKILL);
  }
  if (!message.from_parent) arena.answer(message);
}

void Supervisor::on_process_end(ProcessId process) {
  // Before it ended, it may have announced a child, said why it had to end, or signalled its group.
  if (processes.find(process.pid)) {
    messages.read_all();
    on_signals();
  }
  check_followers(true);
  processes.remove(process.pid);
  const auto reaped = statuses_.extract(process.pid);
  for (const auto& feature : std::views::reverse(features_)) {
    if (feature->on_process_end(process, reaped ? std::optional(reaped.mapped()) : std::nullopt))
      return;
  }
  if (variants[process.variant].spared_pid == process.pid) kill_variant(process.variant);
  arena.release_process(process.variant, process.pid, process.slot);
  arena.rings().tidy();
}

void Supervisor::on_cannot_run(const Received& received) {
  const Variant& variant = variants[received.variant()];
  if (received.sender != variant.first_pid || arena.totals(received.variant()).calls != 0) return;
  const Error error =
      cannot_run(variant.build.command.front(), received.message.error, received.message.notice);
  if (variant.is_joining) return drop(received.variant(), error.what());
  fail(error);
  end_all_variants();
}

unsigned Supervisor::last_number() const {
  return std::ranges::max_element(variants, {}, &Variant::number)->number;
}

std::string Supervisor::objection_to(unsigned id) const {
  for (const auto& feature : features_) {
    if (std::string objection = feature->objection_to(id); !objection.empty()) return objection;
  }
  return {};
}

// A process that was never announced is not in the table, but it keeps the channel open.
bool Supervisor::is_gone(unsigned id) const {
  return id != leader() && variants[id].end_state && processes.pids(id).empty() &&
         messages.has_ended(id);
}

// Ids that have never been used come first. After those, the oldest variant that is gone makes way.
unsigned Supervisor::find_free_id() {
  if (variants.size() < arena.geometry().variant_count) return variants.size();
  messages.read_all();
  std::optional<unsigned> oldest;
  for (unsigned id = 0; id < variants.size(); ++id) {
    if (is_gone(id) && (!oldest || variants[id].number < variants[*oldest].number)) oldest = id;
  }
  if (oldest) return *oldest;
  throw Error("the run has {} variants, which is the most", variants.size());
}

void Supervisor::clear_id(unsigned id) {
  check_followers(true);  // An eviction of the earlier variant must not count against the new one.
  arena.clear_area(id);
  file_store.drop_mirrors(id);
  notify(&Feature::on_id_reuse, id);
}

void Supervisor::add_follower(unsigned id, Variant variant, std::uint32_t slot) {
  launch(id, variant, slot);
  for (Variant& earlier : variants) earlier.is_replaced |= earlier.number == variant.number;
  (id < variants.size() ? variants[id] : variants.emplace_back()) = std::move(variant);
}

// A rule that keeps its name keeps its count of hits.
void Supervisor::replace_rules(RulesFile replacement) {
  for (unsigned id = 0; id < variants.size(); ++id) {
    auto& hits = arena.header(id).rule_hits;
    std::map<std::string, std::uint64_t> earlier;
    for (std::size_t i = 0; i < rules.names.size(); ++i)
      earlier[rules.names[i]] = hits[i].exchange(0);
    for (std::size_t i = 0; i < replacement.names.size(); ++i)
      hits[i] = earlier[replacement.names[i]];
  }
  rules = std::move(replacement);
  arena.set_rules(rules.rules);
  notify(&Feature::on_new_rules);
}

// A confined follower could name any process as its child, so mvx does not signal the pids that it
// gives. It cannot leave its process group, and is killed through that.
bool Supervisor::kills_by_pid(unsigned id) const {
  return id == leader() || !arena.settings().confined;
}

void Supervisor::kill_variant(unsigned id) {
  if (kills_by_pid(id)) {
    for (const pid_t pid : processes.pids(id)) {
      const ProcessId process = processes.find(pid).value_or(ProcessId{});
      if (std::ranges::none_of(features_,
                               [&](const auto& feature) { return feature->spare(process); })) {
        processes.send_signal(pid, SIGKILL);
        continue;
      }
      arena.release_process(id, pid, process.slot);
      if (variants[id].group) variants[id].group->tie_to(0);
    }
  }
  variants[id].group.reset();
  if (id != leader()) {
    // A leader that has been sent SIGKILL may run on for a moment. It has to go on waiting for this
    // follower, or it would make the call that it is being held at.
    if (!variants[leader()].end_state) arena.run().followers.members &= ~(1U << id);
    file_store.drop_mirrors(id);
  }
  notify(&Feature::on_kill, id);
}

void Supervisor::end_variant(unsigned id, VariantState state) {
  if (variants[id].end_state) return;
  variants[id].end_state = state;
  notify(&Feature::on_end, id);
  if (variants[id].spared_pid == 0) kill_variant(id);
}

void Supervisor::drop(unsigned id, const std::string& reason) {
  notify(&Feature::on_drop, id, reason);
  end_variant(id, VariantState::kDropped);
}

void Supervisor::end_leader() {
  if (!processes.pids(leader()).empty()) end_variant(leader(), VariantState::kDropped);
}

void Supervisor::end_all_variants() {
  end_leader();
  for (unsigned id = 0; id < variants.size(); ++id) {
    if (id != leader()) end_variant(id, VariantState::kDropped);
  }
}

}  // namespace mvx
