// The time limit for one input. variants/triage/inspection.h says how the hang is then located.
#include "mvx/base/proc.h"
#include "mvx/base/text.h"
#include "mvx/process/monitor_signal.h"
#include "mvx/report/analysis.h"
#include "mvx/triage/observer.h"
#include "mvx/triage/sightings.h"

namespace mvx::triage {
namespace {

using namespace std::chrono_literals;

constexpr Duration kLookPeriod = 25ms;
// A function that has not returned after this much of the leader's time is taken to hang.
constexpr Duration kTimeToReturn = 150ms;
constexpr Duration kLongestInspection = 3s;

struct ThreadId {
  pid_t pid = 0;
  pid_t tid = 0;
};

class TimeLimit : public Feature {
 public:
  TimeLimit(Supervisor& supervisor, int log, Duration limit)
      : Feature(supervisor), log_(log), limit_(limit) {
    on(protocol::Topic::kInspected, From::kLeader, std::bind_front(&TimeLimit::on_place, this));
  }

 private:
  // A runnable thread comes first. Of those that wait, the older ones mostly wait for the newest.
  ThreadId busiest_thread(bool& is_runnable) const {
    ThreadId found;
    is_runnable = false;
    for (std::uint32_t slot = 0; slot < arena_.slots_used() && !is_runnable; ++slot) {
      const protocol::VariantSlot& thread = arena_.slot(supervisor_.leader(), slot);
      const std::vector<std::string> fields =
          thread.real_tid > 0 && processes_.find(thread.real_pid) ? read_stat(thread.real_tid)
                                                                  : std::vector<std::string>();
      if (fields.empty() || fields.front() == "Z") continue;
      found = {thread.real_pid, thread.real_tid};
      is_runnable = fields.front() == "R";
    }
    return found;
  }

  // What the leader's processes have used since the last look.
  Duration take_cpu_time() {
    Duration used{};
    std::map<pid_t, Duration> totals;
    for (const pid_t pid : processes_.pids(supervisor_.leader())) {
      clockid_t clock = 0;
      if (clock_getcpuclockid(pid, &clock) != 0) continue;
      totals[pid] = Duration(nanoseconds_on(clock));
      used += std::max(totals[pid] - cpu_times_[pid], Duration{});
    }
    cpu_times_ = std::move(totals);
    return used;
  }

  // Time for which the leader only waits for a core does not count, so the verdict does not depend
  // on how busy the machine is.
  void after_events() override {
    supervisor_.wake_within(kLookPeriod);
    const Clock::time_point now = Clock::now();
    if (has_ended_ || now - looked_at_ < kLookPeriod) return;
    const Duration elapsed = std::min(now - std::exchange(looked_at_, now), 8 * kLookPeriod);
    bool is_runnable = false;
    const ThreadId busiest = busiest_thread(is_runnable);
    if (busiest.pid == 0) return;
    const Duration used = take_cpu_time();
    spent_ += is_runnable ? std::min(used, elapsed) : elapsed;
    if (spent_ < limit_) return;

    if (hung_.pid == 0) start_inspection(busiest);
    if ((place_ && spent_ - placed_at_ >= kTimeToReturn) || spent_ >= limit_ + kLongestInspection)
      return end_run();
    signal_monitor(hung_.pid, hung_.tid, protocol::kInspectionCookie);
  }

  // The inspection would make the followers differ. The leader may also be waiting for one.
  void start_inspection(ThreadId thread) {
    hung_ = thread;
    for (unsigned id = 1; id < supervisor_.variants.size(); ++id)
      supervisor_.end_variant(id, VariantState::kDropped);
  }

  void on_place(Received& received) {
    auto evidence = std::make_shared<Descriptor>(received.take_first());
    const Backtrace frames = examine(evidence.get(), protocol::kNoCall, {}, true).backtrace;
    const auto own = std::ranges::find_if(
        frames, [&](const Frame& frame) { return !is_of_runtime(frame, frames); });
    const auto caller = std::find_if(own, frames.end(), [&](const Frame& frame) {
      return frame.stack_pointer > own->stack_pointer && !frame.has_left;
    });
    const std::uint64_t slot = caller != frames.end() ? caller->stack_pointer - sizeof slot : 0;
    // A signal that is repeated may find the thread in a deeper function again.
    if (place_ && slot <= arena_.run().inspection.slot) return;
    place_ = std::move(evidence);
    placed_at_ = spent_;
    arena_.run().inspection = {slot, slot != 0 ? caller->address + 1 : 0};
  }

  void end_run() {
    has_ended_ = true;
    supervisor_.end_all_variants();
    Finding finding{0, divergence_without_calls(protocol::DivergenceKind::kHang), {}};
    finding.follower_evidence = place_;
    write_sighting(log_, {Sighting::Kind::kHang, finding});
  }

  // The leader has had its time, even if it ends during the inspection.
  void on_finish() override {
    if (hung_.pid != 0 && !has_ended_) end_run();
  }

  int log_;
  Duration limit_;
  Duration spent_{};
  Clock::time_point looked_at_ = Clock::now();
  std::map<pid_t, Duration> cpu_times_;
  ThreadId hung_;
  std::shared_ptr<const Descriptor> place_;
  Duration placed_at_{};  // As `spent_` was.
  bool has_ended_ = false;
};

}  // namespace

void add_time_limit(Supervisor& supervisor, int log, Duration limit) {
  supervisor.add<TimeLimit>(log, limit);
}

}  // namespace mvx::triage
