#include "mvx/recording/feeder.h"

#include <algorithm>

namespace mvx::recording {
namespace {

using Obstacle = ReplayRing::Obstacle;

// A round has at most a ring's worth for each thread, and the spills.
constexpr std::size_t kLargestRound = protocol::kMaxRecordedLag + (std::size_t{256} << 20);
constexpr std::size_t kMostReadAhead = std::size_t{64} << 20;
constexpr std::chrono::milliseconds kPatience{10};

}  // namespace

Feeder::Feeder(const protocol::Arena& arena, int rings_file,
               const std::atomic<std::uint32_t>& consumers, Reader reader, Handlers handlers)
    : arena_(arena),
      rings_file_(rings_file),
      consumers_(consumers),
      reader_(std::move(reader)),
      handlers_(std::move(handlers)) {
  ring(0).open({.generation = 1, .ring_size = protocol::kMaxRingSize});
  pump();
}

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

Feeder::State Feeder::step(std::uint64_t end) {
  const bool has_moved = pump();
  if (!is_over() && (blocked_ == nullptr || is_in_round_ || must_read_ahead())) {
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
  for (const auto& [slot, ring] : rings_) ring.redirect();
  arena_.run().replayers.rouse();
}

}  // namespace mvx::recording
