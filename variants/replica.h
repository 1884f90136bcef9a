// One variant's copy of one thread of the program, and its end of that thread's ring.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <optional>

#include "interpose/lock.h"
#include "interpose/spawn.h"
#include "interpose/thread.h"
#include "ringbuf/ring.h"
#include "variants/builds/backlog.h"
#include "variants/failover/process_state.h"
#include "variants/hot_path.h"
#include "variants/probe.h"
#include "variants/protocol/evidence.h"
#include "variants/protocol/messages.h"
#include "variants/protocol/record.h"
#include "variants/sandbox/filters.h"
#include "variants/variant.h"

namespace variants {

using interpose::Thread;
using protocol::Tag;
using ringbuf::Frame;

// A pid or tid as the program knows it: its real one in the variant that led when it was made.
enum class VirtualPid : pid_t {};

enum class Role : std::uint8_t {
  kAlone,  // A leader without followers. It records nothing and takes no turns.
  kLeader,
  kFollower,
};

class Replica;

// What the threads of a process share.
struct ReplicaProcess {
  VirtualPid pid{};
  VirtualPid parent{};  // When it started.
  std::uint32_t slot = 0;
  const Replica* first = nullptr;
  pid_t keeper = 0;
  std::atomic<std::uint64_t> ticks_with_keeper = 0;
  std::atomic<bool> has_shed_keeper = false;
  bool has_silent_children = false;  // Which send no SIGCHLD, as a keeper does not.
  std::atomic<std::uint32_t> handovers_seen = 0;
  std::atomic<int> thread_count = 1;
  std::atomic<int> threads_leaving = 0;  // The program may take them for gone, but they have slots.
  std::atomic<bool> exiting = false;     // Changed under the turn.
  ProcessState state;
};

// A call that a signal handler ran just before. See signal_delivery.h.
struct OwedInterruption {
  Address site = 0;
  Address stack_pointer = 0;
  bool restarts = false;  // The handler has SA_RESTART.
  bool due = false;       // The handler has returned to it.
};

// See preemption.h.
struct Watch {
  std::uint64_t records_seen = 0;
  std::uint32_t quiet_ticks = 0;    // In a row, without a record.
  std::uint32_t starved_ticks = 0;  // Those during which something waited for this thread.
  Address first_seen_at = 0;
  Address last_preempted_at = 0;
  bool tight = false;
  bool has_spun = false;
  Address last_counting_at = 0;
  Probe probe;
};

// A call of a detoured function that has not returned yet.
struct OpenDetour {
  Address stack_pointer = 0;
  Address return_address = 0;
  Address buffer = 0;
  std::size_t size = 0;
};

// See plugins/functions.h.
struct OpenFunction {
  std::size_t index;
  Address stack_pointer;
  Address return_address;
  std::array<std::uint64_t, 6> arguments;
};

struct OpenFunctions {
  std::size_t count = 0;
  std::array<OpenFunction, 24> calls{};
};

// See tools/flow.h.
struct FlowState {
  struct Interrupted {
    Address stack_pointer;
    std::uint16_t state;
  };

  void step(std::uint16_t number) { before = std::exchange(state, number); }
  // For a call that is going to be made again.
  void undo_step() { state = before.value_or(state); }

  std::uint16_t state = protocol::kProgramStart;
  std::optional<std::uint16_t> before;  // During a call.
  std::uint32_t depth = 0;
  std::array<Interrupted, 8> interrupted{};
};

// See failover/decoy.h.
struct Decoy {
  Address place = 0;
  std::uint64_t original = 0;
};

class Replica {
 public:
  // Makes the Replica of `thread`, which takes `slot`. `process` is null for a process's first.
  static Replica& create(Thread& thread, Role role, std::uint32_t slot, ReplicaProcess* process);
  static Replica& of(Thread& thread) { return *reinterpret_cast<Replica*>(thread.handler_state); }

  // For the thread itself, before its first record.
  void open_ring();
  // After a handover.
  void take_role();
  // For a leader whose last follower has gone.
  void go_alone();

  Role role() const { return role_; }
  bool alone() const { return seldom(role_ == Role::kAlone); }
  bool records() const { return mostly(role_ == Role::kLeader); }
  bool follows() const { return seldom(role_ == Role::kFollower); }
  bool leads() const { return mostly(role_ != Role::kFollower); }
  // It follows as another build does: see builds/following.h.
  bool loose() const { return follows() && seldom(loose_); }

  // While one exists, a loose follower makes real calls as a lone leader would.
  class OnItsOwn {
   public:
    explicit OnItsOwn(Replica& replica) : replica_(replica) { replica.role_ = Role::kAlone; }
    OnItsOwn(const OnItsOwn&) = delete;
    OnItsOwn& operator=(const OnItsOwn&) = delete;
    ~OnItsOwn() { replica_.role_ = Role::kFollower; }

   private:
    Replica& replica_;
  };

  std::uint32_t slot() const { return slot_; }
  protocol::RingSlot& ring_slot() const { return the_variant.arena().ring(ring_); }
  protocol::VariantSlot& counters() const { return *counters_; }

  // The leader's end.
  ringbuf::Producer& producer() { return producer_; }
  void write(Tag tag, std::uint16_t detail = 0) {
    producer_.reserve(0);
    producer_.commit(static_cast<std::uint16_t>(tag), detail, 0);
  }
  template <typename T>
  void write(Tag tag, std::uint16_t detail, const T& body) {
    __builtin_memcpy(producer_.reserve(sizeof body), &body, sizeof body);
    producer_.commit(static_cast<std::uint16_t>(tag), detail, sizeof body);
  }

  // A follower's end. next() waits for a frame, and passes and awaits the turn wherever the leader
  // did. If the leader's thread is gone, so is this one.
  ringbuf::Consumer& consumer() { return consumer_; }
  // The same without waiting, and with the frames about the turn. Null if there is none yet.
  const Frame* peek();
  const Frame& next() {
    if (!replay.empty()) [[unlikely]] {
      return *reinterpret_cast<const Frame*>(replay.data());
    }
    if (current_ == nullptr) current_ = &await_frame();
    return *current_;
  }
  bool next_is(Tag tag) { return next().tag == static_cast<std::uint16_t>(tag); }
  void pop() {
    if (!replay.empty()) [[unlikely]] {
      replay = replay.subspan(ringbuf::Producer::footprint(next().size));
      return;
    }
    current_ = nullptr;
    consumer_.pop();
  }
  // For whole records, at the start of what the consumer has not read.
  void pop_frames(std::size_t bytes) {
    current_ = nullptr;
    consumer_.advance(bytes);
  }
  // For the first frame of a record and for the last. That returns whether the turn ends with it.
  void note_entry(const protocol::Entry& entry) {
    if (replay.empty() && unfinished.number == protocol::kNoCall.number) unfinished = entry;
  }
  bool pop_end();

  // 8 MiB of memory of this thread's own. Dropping it frees the pages.
  static constexpr std::size_t kScratchSize = Thread::kAttachmentSize - protocol::kMaxRingSize;
  std::span<std::byte> map_scratch() const;
  void drop_scratch() const;

  void remember(const protocol::PastCall& call) { history[history_size++ % history.size()] = call; }

  Thread& thread;
  ReplicaProcess* process;
  bool has_shortcuts;  // Nothing in the run but a flow policy needs a look at each call.
  const bool has_flow_policy;
  VirtualPid tid{};
  interpose::CloneRequest birth;
  int new_rings = -1;  // For a new process of the leader's, until it has hidden the descriptor.

  protocol::Domain turn_held = protocol::Domain::kNone;
  protocol::Ticket ticket = 0;
  bool runs = false;  // A loose follower's thread that has lent its turn has no ticket.
  std::uint32_t calls_since_hand_over = 0;
  std::uint32_t calls_in_this_turn = 0;

  std::uint64_t record_count = 0;
  std::uint64_t history_size = 0;
  std::array<protocol::PastCall, protocol::kHistoryLength> history{};
  std::uint64_t input_count = 0;
  std::array<protocol::Input, 4> inputs{};

  // What the leader has begun, as far as a follower has read.
  protocol::Entry unfinished{SYS_clone, {}};
  Backlog backlog;
  std::span<const std::byte> replay;  // Frames from the backlog, which come before the ring's.

  OwedInterruption owed;
  Watch watch;
  OpenDetour detour;
  OpenFunctions functions;
  FlowState flow;
  bool is_in_traced_call = false;
  Decoy decoy;
  // See temporary_names.h.
  std::uint8_t calls_to_pick_name = 0;
  std::uint8_t name_draws = 0;
  bool has_been_debugged = false;  // At its divergence.
  bool counter_faults = false;     // The program has asked for that with PR_SET_TSC.
  Sandbox sandbox;
  CpuTimes cpu_times;
  // See Handover::calls_to_pass.
  std::uint32_t last_pause = 0;
  std::uint32_t calls_passed = 0;
  // See mapped_stores.h.
  interpose::Range exposed;
  std::optional<std::uint64_t> leaders_view;
  bool view_is_current = false;

 private:
  Replica(Thread& owner, Role role, std::uint32_t slot, ReplicaProcess* shared);

  void map_ring();
  const Frame* wait_for_leader();
  void stop_putting_off_if_dry();
  const Frame& await_frame();

  Role role_;
  bool loose_;
  std::uint32_t slot_;
  std::uint32_t ring_;  // The slot, unless it is replaying.
  protocol::VariantSlot* counters_;
  ringbuf::Producer producer_;
  ringbuf::Consumer consumer_;
  const Frame* current_ = nullptr;
  ReplicaProcess own_process_;
};

// Calls `visit` for each of the process's threads, this one included.
template <typename Visit>
void for_each_sibling(const Replica& replica, Visit visit) {
  for (std::size_t i = 0; i < interpose::thread_count(); ++i) {
    Thread& thread = interpose::thread_at(i);
    if (thread.alive != 0 && thread.process == replica.thread.process &&
        thread.guest.main == nullptr)
      visit(Replica::of(thread));
  }
}

template <typename T>
const T& body_of(const Frame& frame) {
  return *reinterpret_cast<const T*>(frame.body());
}

// Holds the interposer's lock. The turn is never given up or awaited meanwhile. A follower's
// threads need none, since they run one at a time.
class Locked {
 public:
  explicit Locked(const Replica& replica) : needed_(replica.leads()) {
    if (needed_) interpose::the_lock.lock();
  }
  Locked(const Locked&) = delete;
  Locked& operator=(const Locked&) = delete;
  ~Locked() {
    if (needed_) interpose::the_lock.unlock();
  }

 private:
  bool needed_;
};

}  // namespace variants
