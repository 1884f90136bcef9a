#include "mvx/recording/feeder.h"

#include <algorithm>
#include <new>
#include <set>

namespace mvx::recording {
namespace {

using Obstacle = ReplayRing::Obstacle;

// A round has at most a ring's worth for each thread, and the spills.
constexpr std::size_t kLargestRound = protocol::kMaxRecordedLag + (std::size_t{256} << 20);
constexpr std::size_t kMostReadAhead = std::size_t{64} << 20;
constexpr std::chrono::milliseconds kPatience{10};

}  // namespace

Feeder::Feeder(const protocol::Arena& arena, int rings_file,
               const std::atomic<std::uint32_t>& consumers, Reader reader, Handlers handlers,
               const std::optional<Checkpoint>& checkpoint)
    : arena_(arena),
      rings_file_(rings_file),
      consumers_(consumers),
      reader_(std::move(reader)),
      handlers_(std::move(handlers)) {
  protocol::RecordedLeader& leader = arena_.run().recorded_leader;
  leader.window = reader_.prelude().settings.windows.front();
  leader.is_first_build = true;
  leader.handovers = 0;
  leader.readers = consumers_.load();
  if (checkpoint) {
    start_at(*checkpoint);
  } else {
    ring(0).open({.generation = 1, .ring_size = protocol::kMaxRingSize});
    pump();
  }
}

void Feeder::start_at(const Checkpoint& checkpoint) {
  arena_.run().recorded_leader.is_first_build = checkpoint.is_first_build;
  for (const Checkpoint::Thread& thread : checkpoint.threads) {
    if (!ring(thread.slot).open({thread.generation, thread.ring_size}, thread.position) ||
        (thread.is_closed && !ring(thread.slot).close(false)))
      throw reader_.damage("its checkpoint has an impossible thread");
  }
  pump();
  for (unsigned id = 0; id < arena_.geometry().variant_count; ++id) {
    if ((consumers_ >> id & 1) == 0) continue;
    arena_.header(id).start_at(checkpoint.ticket, checkpoint.shared_anonymous_count,
                               checkpoint.pipe_count);
    for (const Checkpoint::Thread& thread : checkpoint.threads)
      arena_.slot(id, thread.slot).start_at(thread.progress, thread.progress, thread.has_ended);
  }
}

Feeder::~Feeder() { arena_.run().recorded_leader.readers = 0; }

ReplayRing& Feeder::ring(std::uint32_t slot) {
  if (slot >= protocol::kMaxSlots) throw reader_.damage("it names an impossible thread");
  if (slot >= arena_.geometry().slot_count)
    throw Error("the limit on file size (ulimit -H -f) leaves no room for the recording's threads");
  // In a live run the leader has counted it already.
  if (slot >= arena_.slots_used()) arena_.run().slots_used = slot + 1;
  return rings_.try_emplace(slot, arena_, rings_file_, slot).first->second;
}

bool Feeder::pump() {
  const std::uint32_t consumers = consumers_;
  bool has_moved = false;
  blocked_ = nullptr;
  std::uint64_t activity = 0;
  queued_ = 0;
  for (auto& [slot, ring] : rings_) {
    const std::size_t before = ring.queued();
    const Obstacle obstacle = ring.pump(consumers, handlers_.on_note);
    has_moved |= ring.queued() != before;
    queued_ += ring.queued();
    activity += ring.activity(consumers);
    if (obstacle == Obstacle::kBadFrame) {
      if (!failure_) failure_ = reader_.damage("a frame does not fit its ring");
    } else if (obstacle != Obstacle::kNone) {
      blocked_ = &ring;
    }
  }
  if (std::exchange(activity_, activity) != activity) last_progress_ = Clock::now();
  return has_moved;
}

// Now and then followers need what the leader published only later: a fork's result after the
// child's calls, or an execve's after the parent has gone on from its vfork.
bool Feeder::must_read_ahead() const {
  return queued_ < kMostReadAhead && Clock::now() - last_progress_ > kPatience;
}

// Returns false if the entry is malformed or out of place.
bool Feeder::take(const Entry& entry) {
  switch (entry.kind) {
    case Kind::kOpen:
      return ring(entry.subject).open(value_in<Opening>(entry.body));
    case Kind::kFrames:
      return ring(entry.subject).add(entry.body);
    case Kind::kClose:
      return ring(entry.subject).close(value_in<std::uint32_t>(entry.body) != 0);
    case Kind::kPiece:
      if (handlers_.on_file) reader_.add_piece(entry);
      return true;
    case Kind::kFile: {
      const auto file = decode<protocol::KnownFile>(entry.body);
      if (!file || entry.subject >= protocol::kMaxKnownFiles) return false;
      if (handlers_.on_file) handlers_.on_file(entry.subject, *file, reader_.take_pieces());
      return true;
    }
    case Kind::kSymbols: {
      const auto identity = decode<protocol::FileIdentity>(entry.body);
      if (identity && handlers_.on_symbols) handlers_.on_symbols(*identity, reader_.take_pieces());
      return identity.has_value();
    }
    case Kind::kEvidence:
      reader_.take_pieces();
      return true;
    case Kind::kRound:
      if (handlers_.on_round) handlers_.on_round(value_in<Round>(entry.body));
      return true;
    case Kind::kHandover:
      handover_ = decode<Handover>(entry.body);
      if (handover_ && !is_window(handover_->window)) handover_.reset();
      return handover_.has_value();
    case Kind::kEnd:
      ending_ = decode<End>(entry.body);
      return ending_.has_value();
    default:
      return false;
  }
}

// Returns whether there was anything to read.
bool Feeder::read_round(std::uint64_t end) {
  bool has_read = false;
  while (const std::optional<Entry> entry = reader_.next(end)) {
    has_read = true;
    if (!take(*entry)) throw reader_.damage("an entry is out of place");
    const bool is_of_ring = entry->kind >= Kind::kOpen && entry->kind <= Kind::kClose;
    queued_ += is_of_ring ? sizeof(Entry) + entry->body.size() : 0;
    if (queued_ > kLargestRound) throw reader_.damage("a round is too large");
    is_in_round_ = entry->kind < Kind::kRound;
    if (!is_in_round_) break;
  }
  return has_read;
}

// Returns whether all threads have parked. If not, `blocked_` is the ring of one that has not.
bool Feeder::await_handover() {
  if (blocked_ != nullptr) return false;
  if (!std::exchange(is_paused_, true)) {
    for (const auto& [slot, ring] : rings_) ring.pause();
    arena_.run().replayers.rouse();
  }
  const std::uint32_t number = arena_.run().recorded_leader.handovers + 1;
  const auto late = std::ranges::find_if(rings_, [&](const auto& entry) {
    const std::uint32_t alive = entry.second.alive(consumers_);
    return entry.second.parked(alive, number) != alive;
  });
  if (late != rings_.end()) blocked_ = &late->second;
  return blocked_ == nullptr;
}

// Does for the consumers what SharedArena::change_leader() does in a live run.
void Feeder::hand_over(const Handover& handover) {
  protocol::Run& run = arena_.run();
  // A copy that has not parked may not have confined itself yet. As another build it would then do
  // so less tightly, and a recording must have no say in that.
  std::uint32_t parked = 0;
  for (const auto& [slot, ring] : rings_)
    parked |= ring.parked(consumers_, run.recorded_leader.handovers + 1);
  for (unsigned id = 0; id < arena_.geometry().variant_count; ++id) {
    if ((parked >> id & 1) != 0) new (&arena_.header(id).order) protocol::TicketOrder;
  }
  if (handover.is_other_build) std::atomic_ref(run.crossbuild_variants) |= parked;
  const std::set<std::uint32_t> representatives(handover.representatives.begin(),
                                                handover.representatives.end());
  for (const auto& [slot, ring] : rings_) ring.resume(representatives.contains(slot));
  is_paused_ = false;
  run.recorded_leader.window = handover.window;
  run.recorded_leader.is_first_build = handover.is_first_build;
  run.recorded_leader.after_crash = handover.after_crash;
  ++run.recorded_leader.handovers;
  ringbuf::futex_wake(&run.recorded_leader.handovers);
  if (handlers_.on_handover) handlers_.on_handover(handover);
}

Feeder::State Feeder::step(std::uint64_t end) {
  const bool has_moved = pump();
  if (handover_ && await_handover()) {
    hand_over(*handover_);
    handover_.reset();
  }
  if (!is_over() && !handover_ && (blocked_ == nullptr || is_in_round_ || must_read_ahead())) {
    try {
      if (read_round(end)) return State::kBusy;
    } catch (const Error& error) {
      failure_ = error;
      return State::kBusy;
    }
  }
  if (has_moved) arena_.run().replayers.rouse();
  return blocked_ != nullptr ? State::kBlocked : State::kDry;
}

void Feeder::wait() const { blocked_->await_room(consumers_); }

bool Feeder::all_rings(const std::function<bool(const ReplayRing&)>& predicate) const {
  return std::ranges::all_of(rings_, [&](const auto& entry) { return predicate(entry.second); });
}

void Feeder::redirect() const {
  arena_.run().recorded_leader.readers = 0;
  for (const auto& [slot, ring] : rings_) ring.pause();
  arena_.run().replayers.rouse();
}

}  // namespace mvx::recording
