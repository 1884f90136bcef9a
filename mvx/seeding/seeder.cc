#include "mvx/seeding/seeder.h"

#include "mvx/base/json.h"

namespace mvx {
namespace {

constexpr std::chrono::seconds kLongestSeeding{120};

}  // namespace

Seeder::Seeder(Supervisor& supervisor)
    : Feature(supervisor),
      snapshots_(supervisor.add<Snapshots>()),
      service_(supervisor.add<SeedService>()),
      all_windows_(arena_.settings().windows) {
  on(protocol::Topic::kMissedPointer, From::kFollower,
     std::bind_front(&Seeder::on_missed_pointer, this));
}

std::optional<unsigned> Seeder::busy_with() const {
  const auto variant = std::ranges::find_if(supervisor_.variants, &Variant::is_seeding);
  if (variant == supervisor_.variants.end()) return std::nullopt;
  return variant - supervisor_.variants.begin();
}

unsigned Seeder::choose_id(const Order& order) const {
  supervisor_.messages.read_all();
  for (unsigned id = 0; id < supervisor_.variants.size(); ++id) {
    if (supervisor_.variants[id].number == order.number && supervisor_.is_gone(id)) return id;
  }
  return supervisor_.find_free_id();
}

// A standby has had the leader's window in place of one of its own, which is free again once either
// is gone.
void Seeder::restore_windows() {
  auto& windows = arena_.run().settings.windows;
  for (unsigned id = 0; id < supervisor_.variants.size(); ++id) {
    const auto* unused = std::ranges::find_if(all_windows_, [&](std::uint64_t window) {
      return std::ranges::count(windows, window) == 0;
    });
    if (unused != all_windows_.end() && id != supervisor_.leader() &&
        supervisor_.variants[id].end_state && std::ranges::count(windows, windows[id]) > 1)
      windows[id] = *unused;
  }
}

// Whoever has learned where the last follower was has learned nothing about this one.
void Seeder::choose_window(unsigned id, bool is_standby) {
  auto& windows = arena_.run().settings.windows;
  std::vector<unsigned> free;
  for (unsigned other = 0; other < windows.size(); ++other) {
    if (other >= supervisor_.variants.size() || supervisor_.is_gone(other)) free.push_back(other);
  }
  std::ranges::shuffle(free, random_);
  if (!free.empty()) std::swap(windows[id], windows[free.front()]);
  if (is_standby || arena_.run().is_immovable) windows[id] = windows[supervisor_.leader()];
  if (windows[id] != windows[supervisor_.leader()]) moved_.insert(id);
}

// The variant gets the counts and the places in the rings that it would have if it had always
// followed.
void Seeder::attach(unsigned id, Snapshot& snapshot) const {
  const unsigned leader = supervisor_.leader();
  for (std::uint32_t slot = 0; slot < arena_.slots_used(); ++slot) {
    const protocol::RingSlot& ring = arena_.ring(slot);
    const protocol::VariantSlot& leaders = arena_.slot(leader, slot);
    protocol::VariantSlot& own = arena_.slot(id, slot);
    arena_.prepare_for(id, slot, ring.generation, false);
    own.start_at(leaders.calls.get(), leaders.progress.get(), leaders.real_tid == 0);
    own.cursor.position = ring.head.published();
    own.agreed = ring.holds.load();
    own.done = ring.state != protocol::SlotState::kInUse;
  }
  const protocol::VariantHeader& leaders = arena_.header(leader);
  arena_.header(id).start_at(arena_.run().turn.current_ticket(), leaders.shared_anonymous_count,
                             leaders.pipes.pipe_count);
  for (auto& [index, mirror] : std::exchange(snapshot.mirrors, {}))
    supervisor_.file_store.adopt_mirror(id, index, mirror.generation, std::move(mirror.file));
  arena_.run().followers.members |= 1U << id;
}

// Records are about to have more in them. A follower that lags would misread the earlier ones, so
// all start again from a snapshot.
void Seeder::prepare_for_other_builds() const {
  if (arena_.settings().has_other_builds) return;
  for (unsigned id = 0; id < supervisor_.variants.size(); ++id) {
    if (id == supervisor_.leader() || supervisor_.variants[id].end_state) continue;
    supervisor_.variants[id].must_come_back = true;
    supervisor_.end_variant(id, VariantState::kDropped);
  }
  arena_.run().settings.has_other_builds = true;
}

// A copy of the old leader's is none of the new one's.
void Seeder::before_promotion() {
  for (protocol::Descent& descent : arena_.run().descents) descent.switches_at_exec = false;
}

unsigned Seeder::add_copy(const Order& order) {
  if (const std::optional<unsigned> other = busy_with())
    throw Error("variant {} is still joining", supervisor_.variants[*other].number);
  const unsigned id = choose_id(order);
  const Variant& leader = supervisor_.variants[supervisor_.leader()];
  protocol::Run& run = arena_.run();
  const std::shared_ptr<Snapshot> snapshot =
      snapshots_.take([&](const std::shared_ptr<Snapshot>& taken) {
        if (order.follows_rules) prepare_for_other_builds();
        supervisor_.clear_id(id);
        choose_window(id, order.is_standby);
        attach(id, *taken);
      });

  service_.serve(id, snapshot);
  run.descents[id].pointer_forms = pointer_forms_;
  run.descents[id].switches_at_exec = order.build_at_exec.has_value();
  if (order.follows_rules) {
    std::atomic_ref(run.crossbuild_variants) |= 1U << id;
  } else if ((run.first_build >> supervisor_.leader() & 1) != 0) {
    run.first_build |= 1U << id;
  }
  began_ = Clock::now();
  try {
    supervisor_.add_follower(id,
                             {.number = order.number.value_or(supervisor_.last_number() + 1),
                              .build = order.build_at_exec.value_or(leader.build),
                              .program = leader.program,
                              .is_seeding = true,
                              .restarts = order.restarts},
                             snapshot->plan.front().slot);
  } catch (const Error&) {
    run.followers.members &= ~(1U << id);
    service_.cancel(id);
    throw;
  }
  return id;
}

// Only a form that has not been tried excuses a follower, so that happens a few times at most.
void Seeder::on_missed_pointer(const Received& received) {
  const unsigned id = received.variant();
  const auto forms = static_cast<protocol::RareForms>(received.message.index);
  if (!is_moved(id) || (forms & ~arena_.run().descents[id].pointer_forms) == 0) return;
  pointer_forms_ |= forms;
  say("variant {} has followed an unaligned or tagged pointer that was not moved when it was "
      "seeded; its replacements move those too",
      supervisor_.variants[id].number);
  supervisor_.end_variant(id, VariantState::kDropped);
}

void Seeder::check_followers(Duration /*elapsed*/, std::uint32_t evicted) {
  const std::optional<unsigned> id = busy_with();
  if (!id) return;
  const std::chrono::duration<double> taken = Clock::now() - began_;
  // Under lockstep the leader waits for it, and evicts nobody.
  const bool holds_up = arena_.settings().lockstep != protocol::Lockstep::kOff &&
                        taken.count() > options_.stall_timeout;
  if ((evicted >> *id & 1) != 0 || holds_up || taken > kLongestSeeding)
    supervisor_.drop(*id, "it cannot be restored before it holds up the leader");
}

void Seeder::on_drop(unsigned id, const std::string& reason) {
  if (supervisor_.variants[id].is_seeding) failures_[id] = reason;
}

void Seeder::on_end(unsigned id) {
  if (std::exchange(supervisor_.variants[id].is_seeding, false))
    failures_.try_emplace(id, "the run has ended");
}

void Seeder::on_id_reuse(unsigned id) {
  restore_windows();
  moved_.erase(id);
  failures_.erase(id);
}

std::string Seeder::objection_to(unsigned id) const {
  if (!is_moved(id)) return {};
  return fmt::format(
      "variant {} was seeded at other addresses than the leader's, so its pointers are guesses",
      supervisor_.variants[id].number);
}

void Seeder::describe_variant(unsigned id, Json& variant) const {
  if (arena_.run().descents[id].is_seeded) variant["seeded"] = is_moved(id) ? "moved" : "in place";
  if (failures_.contains(id)) variant["join_failure"] = failures_.at(id);
}

}  // namespace mvx
