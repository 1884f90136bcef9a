#include "mvx/triage/observer.h"

#include <map>

#include "mvx/triage/sightings.h"

namespace mvx::triage {
namespace {

using protocol::CrashStep;
using protocol::Topic;

// A program may crash in any number of children.
constexpr unsigned kMostCrashes = 16;

class Observer : public Feature {
 public:
  Observer(Supervisor& supervisor, Divergences& divergences, int log, int notes)
      : Feature(supervisor), divergences_(divergences), log_(log), notes_(notes) {
    divergences.divert = [this](const Finding& finding) {
      if (++divergence_count_ <= kMostCrashes)
        write_sighting(log_, {Sighting::Kind::kDivergence, finding});
    };
    on(Topic::kCrash, From::kVariant, std::bind_front(&Observer::on_crash, this));
    on(Topic::kWatchpoint, From::kFollower, [this](Received& received) {
      last_hit_ = sighting_in(received, Sighting::Kind::kWatchpoint, received.message.offset);
    });
    on(Topic::kLayout, From::kLeader,
       [this](Received& received) { has_code_layout_ |= received.message.index != 0; });
  }

 private:
  Sighting sighting_in(Received& received, Sighting::Kind kind, std::uint64_t value) {
    return {kind, divergences_.finding_in(received, received.take_first()), value,
            received.message.index};
  }

  // A runtime may handle thousands of faults, so only a thread's last one is kept.
  void on_crash(Received& received) {
    const std::pair thread(received.variant(), received.message.slot);
    Sighting crash = sighting_in(received, Sighting::Kind::kCrash, received.message.index);
    if (CrashStep{received.message.index} == CrashStep::kHandled) {
      handled_.insert_or_assign(thread, std::move(crash));
    } else if (++crash_counts_[thread.first] <= kMostCrashes) {
      if (const auto earlier = handled_.extract(thread)) write_sighting(log_, earlier.mapped());
      write_sighting(log_, crash);
    }
  }

  void on_start() override { dup2(notes_, STDERR_FILENO); }

  void on_finish() override {
    if (last_hit_) write_sighting(log_, *last_hit_);
    write_sighting(
        log_,
        {.value = static_cast<std::uint64_t>(supervisor_.first_status().value_or(0)),
         .has_started = arena_.totals(0).calls != 0 &&
                        (!supervisor_.failure || supervisor_.failure->status == kFailureStatus),
         .has_code_layout = has_code_layout_});
  }

  Divergences& divergences_;
  int log_;
  int notes_;
  std::map<std::pair<unsigned, std::uint32_t>, Sighting> handled_;  // By variant and slot.
  std::map<unsigned, unsigned> crash_counts_;                       // By variant.
  unsigned divergence_count_ = 0;
  std::optional<Sighting> last_hit_;
  bool has_code_layout_ = false;
};

}  // namespace

void add_observer(Supervisor& supervisor, Divergences& divergences, int log, int notes) {
  supervisor.add<Observer>(divergences, log, notes);
}

}  // namespace mvx::triage
