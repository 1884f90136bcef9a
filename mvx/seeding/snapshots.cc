#include "mvx/seeding/snapshots.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/sysinfo.h>

#include "mvx/base/json.h"
#include "mvx/base/memory_limit.h"
#include "mvx/process/monitor_signal.h"
#include "mvx/seeding/mirror_copies.h"
#include "mvx/seeding/plan.h"

namespace mvx {
namespace {

using namespace std::chrono_literals;
using protocol::Topic;
using Phase = protocol::Gathering::Phase;

constexpr auto kPollPeriod = 100us;
constexpr auto kInterruptionPeriod = 1ms;
// The threads that have parked serve nobody while the others are waited for. So that time is short,
// and doubles a few times if it does not suffice.
constexpr auto kPatienceForGathering = 30ms;
constexpr unsigned kMostDoublings = 4;
// A process gives its image up long before this.
constexpr auto kPatienceForCapture = 10s;

// Its thread was killed while it gave the slot up, or did so just before its variant came to lead.
bool is_left_over(const protocol::VariantSlot& thread) {
  return thread.real_tid == 0 && thread.real_pid == 0;
}

bool has_swap_in_use() {
  struct sysinfo machine{};
  return sysinfo(&machine) != 0 || machine.freeswap != machine.totalswap;
}

}  // namespace

Snapshots::Snapshots(Supervisor& supervisor) : Feature(supervisor) {
  on(Topic::kFetchImage, From::kLeader, std::bind_front(&Snapshots::send_image, this));
  on(Topic::kClaimPages, From::kLeader, [this](Received& received) {
    const protocol::Message& message = received.message;
    const bool is_first =
        current_ && claims_.emplace(message.offset, message.index, message.generation).second;
    arena_.slot_of(message).offset_answer = is_first ? 1 : 0;
    arena_.answer(message);
  });
}

std::vector<std::uint32_t> Snapshots::slots_in_use() const {
  std::vector<std::uint32_t> slots;
  for (std::uint32_t slot = 0; slot < arena_.slots_used(); ++slot) {
    if (arena_.ring(slot).state == protocol::SlotState::kInUse) slots.push_back(slot);
  }
  return slots;
}

void Snapshots::begin(Phase phase) const {
  constexpr std::uint32_t kCount = protocol::Gathering::kPhaseCount;
  gathering().word = (gathering().word / kCount + 1) * kCount + static_cast<std::uint32_t>(phase);
  ringbuf::futex_wake(&gathering().word);
}

// A process whose last thread has ended is about to be gone, and is waited for.
std::optional<pid_t> Snapshots::find_straggler(bool interrupts) const {
  std::set<pid_t> parked;
  std::optional<pid_t> straggler;
  for (const std::uint32_t slot : slots_in_use()) {
    const protocol::VariantSlot& thread = arena_.slot(supervisor_.leader(), slot);
    // Followers can write the slots of a leader that has been promoted, so the pid is checked.
    const std::optional<ProcessId> process = processes_.find(thread.real_pid);
    if (is_left_over(thread) || (thread.real_tid == 0 && process && process->slot == slot))
      continue;
    if (process && thread.real_tid > 0 && thread.gathered == gathering().word) {
      parked.insert(process->pid);
      continue;
    }
    straggler = thread.real_tid;
    if (interrupts && process && thread.real_tid > 0)
      signal_monitor(process->pid, thread.real_tid, protocol::kInterruptionCookie);
  }
  for (const pid_t pid : processes_.pids(supervisor_.leader())) {
    if (!straggler && !parked.contains(pid)) straggler = pid;
  }
  return straggler;
}

void Snapshots::await_threads(Duration patience, bool interrupts) {
  const Clock::time_point deadline = Clock::now() + patience;
  for (Clock::time_point interrupted;; supervisor_.loop.run_once(kPollPeriod)) {
    const bool is_due = interrupts && Clock::now() - interrupted >= kInterruptionPeriod;
    // Before a thread parks, it may make another in a slot that has been checked already.
    std::optional<pid_t> straggler = find_straggler(is_due);
    if (!straggler) straggler = find_straggler(false);
    if (!straggler) return;
    if (is_due) interrupted = Clock::now();
    if (Clock::now() < deadline) continue;
    timeouts_ = std::min(timeouts_ + 1, kMostDoublings);
    throw Error(
        "the leader's thread {} has not come to a call: it computes, is stopped, or is stuck in "
        "the kernel",
        *straggler);
  }
}

void Snapshots::prepare_capture() const {
  gathering().may_fork = true;
  gathering().has_swap = has_swap_in_use();
  for (const std::uint32_t slot : slots_in_use()) {
    const protocol::VariantSlot& thread = arena_.slot(supervisor_.leader(), slot);
    const std::optional<ProcessId> process = processes_.find(thread.real_pid);
    if (is_left_over(thread)) arena_.release_slot(supervisor_.leader(), slot);
    if (!process || thread.real_tid == 0) continue;
    arena_.ring(process->slot).capturer = slot;
    gathering().may_fork &= !arena_.ring(process->slot).is_subreaper;
  }
}

void Snapshots::send_image(const Received& received) {
  if (!current_ || current_->images.contains(received.process_slot)) return;
  std::array<int, 2> ends{};
  Descriptor image(memfd_create("mvx-image", MFD_CLOEXEC));
  if (!image.valid() || pipe2(ends.data(), O_CLOEXEC) != 0) return;
  const Descriptor theirs(ends[1]);
  writings_[ends[0]] = {current_, Descriptor(ends[0])};
  supervisor_.loop.watch(ends[0], [this, pipe = ends[0]] { on_image_written(pipe); });
  received.reply({image.get(), theirs.get()});
  current_->images[received.process_slot] = std::move(image);
}

void Snapshots::on_image_written(int pipe) {
  supervisor_.loop.forget(pipe);
  const std::shared_ptr<Snapshot> snapshot = writings_.extract(pipe).mapped().snapshot;
  if (snapshot != current_) review(*snapshot);
}

void Snapshots::review(Snapshot& snapshot) const {
  const auto is_of_it = [&](const auto& entry) { return entry.second.snapshot.get() == &snapshot; };
  if (std::ranges::any_of(writings_, is_of_it)) return;
  const bool is_whole =
      std::ranges::all_of(snapshot.plan, [&](const protocol::PlannedProcess& process) {
        protocol::ImageHeader header{};
        return snapshot.images.contains(process.slot) &&
               pread(snapshot.images.at(process.slot).get(), &header, sizeof header, 0) ==
                   sizeof header &&
               header.state_offset != 0;
      });
  snapshot.state = is_whole ? Snapshot::State::kWhole : Snapshot::State::kFailed;
}

std::shared_ptr<Snapshot> Snapshots::take(
    const std::function<void(const std::shared_ptr<Snapshot>&)>& in_pause) {
  // The images, the follower, and what the leader changes while a fork shares its pages.
  if (const std::uint64_t size = resident_size_of_leader(supervisor_);
      available_memory() < 3 * size)
    throw Error("there is not enough memory for a snapshot of {} MB", size / 1'000'000);

  const std::shared_ptr<Snapshot> snapshot = std::make_shared<Snapshot>();
  const Clock::time_point began = Clock::now();
  const auto resume = [&] {
    begin(Phase::kRunning);
    last_pause_ = Clock::now() - began;
    current_.reset();
    claims_.clear();
  };
  try {
    begin(Phase::kGather);
    await_threads(kPatienceForGathering * (1U << timeouts_), true);
    timeouts_ = 0;
    supervisor_.messages.read_all();
    prepare_capture();
    current_ = snapshot;
    begin(Phase::kCapture);
    await_threads(kPatienceForCapture, false);
    snapshot->plan = plan_processes(supervisor_);
    snapshot->window = arena_.settings().windows[supervisor_.leader()];
    review(*snapshot);
    if (snapshot->state == Snapshot::State::kFailed ||
        snapshot->images.size() != snapshot->plan.size())
      throw Error("a process of the leader's cannot write its image");
    snapshot->mirrors = copy_mirrors(supervisor_);
    in_pause(snapshot);
  } catch (...) {
    resume();
    throw;
  }
  resume();
  ++count_;
  return snapshot;
}

void Snapshots::describe_run(Json& run) const {
  run["snapshots"] = {{"count", count_},
                      {"last_pause_seconds", std::chrono::duration<double>(last_pause_).count()}};
}

}  // namespace mvx
