#include "mvx/join/catch_up.h"

#include <thread>

#include "mvx/base/system.h"

namespace mvx::recording {
namespace {

using namespace std::chrono_literals;

// A follower that attaches with more lag than this share of a ring would soon hold the leader up.
constexpr double kMostLag = 0.25;
// The tap is held for less time than a busy leader takes to fill a ring, so the leader never waits.
constexpr auto kLongestHold = 3ms;
constexpr auto kTimeBetweenHolds = 10ms;

}  // namespace

CatchUp::CatchUp(Supervisor& supervisor, Recorder& recorder, Reader reader, unsigned variant)
    : arena_(supervisor.arena),
      tap_(supervisor.tap),
      recorder_(recorder),
      variant_(variant),
      consumer_(1U << variant),
      feeder_(arena_, arena_.replay_rings().get(), consumer_, std::move(reader), {}),
      worker_(supervisor.loop) {
  // The follower's monitors would take a handover that is being completed for one that is theirs.
  if (arena_.run().handover.phase() != protocol::Phase::kRunning)
    throw Error("another variant is taking over");
  worker_.start([this] { run(); });
}

void CatchUp::run() {
  for (Clock::time_point last_hold; !worker_.is_ending();) {
    const Feeder::State state = feeder_.step(recorder_.size());
    if (const std::optional<Error>& error = feeder_.failure()) {
      failure_ = error->what();
      return;
    }
    if (!recorder_.is_active()) {
      failure_ = "the recording has stopped";
      return;
    }
    if (state == Feeder::State::kBlocked) feeder_.wait();
    if (state != Feeder::State::kDry) continue;

    if (Clock::now() - last_hold > kTimeBetweenHolds &&
        feeder_.all_rings(
            [this](const ReplayRing& ring) { return ring.lag(consumer_) <= kMostLag; })) {
      if (try_to_attach()) return;
      last_hold = Clock::now();
    }
    std::this_thread::sleep_for(500us);
  }
}

bool CatchUp::try_to_attach() {
  const Tap::Hold hold = tap_.hold();
  recorder_.flush();
  // The leader may reuse a slot that the tap is done with, so the follower has to be done too.
  const auto is_settled = [this](const ReplayRing& ring) {
    return !ring.awaits_end_of_thread(consumer_);
  };
  for (const Clock::time_point deadline = Clock::now() + kLongestHold;;) {
    const Feeder::State state = feeder_.step(recorder_.size());
    if (!recorder_.is_active() || feeder_.failure()) return false;
    if (state == Feeder::State::kDry && feeder_.all_rings(is_settled)) break;
    if (state == Feeder::State::kBusy) continue;
    if (Clock::now() > deadline) return false;
    std::this_thread::yield();
  }
  arena_.run().followers.members |= consumer_;
  prepare_newer_slots();
  feeder_.redirect();
  return true;
}

// The leader prepares each new slot for the followers that it knows of. This does so for the slots
// that it has taken since the tap's last round, and before it knew of this follower.
void CatchUp::prepare_newer_slots() const {
  for (std::uint32_t slot = 0; slot < arena_.slots_used(); ++slot) {
    const protocol::RingSlot& ring = arena_.ring(slot);
    while (ring.state == protocol::SlotState::kFresh && !worker_.is_ending())
      std::this_thread::yield();
    const protocol::VariantSlot& thread = arena_.slot(variant_, slot);
    if (const std::uint32_t generation = ring.generation; thread.generation != generation)
      arena_.prepare_for(variant_, slot, generation, false);
    if (ring.abandoned && !arena_.slot(arena_.geometry().tap(), slot).done)
      arena_.release_slot(variant_, slot);
  }
}

bool CatchUp::is_complete() const {
  if (worker_.is_busy() || failure_) return false;
  for (std::uint32_t slot = 0; slot < arena_.slots_used(); ++slot) {
    const protocol::VariantSlot& thread = arena_.slot(variant_, slot);
    if (thread.is_replayed && thread.real_tid != 0) return false;
  }
  return true;
}

}  // namespace mvx::recording
