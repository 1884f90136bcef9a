// One variant's copy of one thread of the program, and its end of that thread's ring.
#pragma once

#include <atomic>
#include <span>

#include "interpose/hidden_descriptors.h"
#include "interpose/lock.h"
#include "interpose/thread.h"
#include "variants/protocol/arena.h"
#include "variants/protocol/frames.h"
#include "variants/state/branch_hints.h"
#include "variants/state/per_thread.h"
#include "variants/state/variant.h"

namespace variants {

namespace frames = protocol::frames;

// A pid or tid as the program knows it: its real one in the variant that led when it was made.
enum class VirtualPid : pid_t {};

enum class Role : std::uint8_t {
  kAlone,  // A leader without followers. It records nothing and takes no turns.
  kLeader,
  kFollower,
};

class Replica;

// See protocol::Descent::switches_at_exec.
inline constinit bool runs_own_build = false;

// What the threads of a process share.
struct ReplicaProcess {
  VirtualPid pid{};
  VirtualPid parent{};  // When it started.
  std::uint32_t slot = 0;
  // Its first thread, whose variables last as long as the process and so can stand for it.
  const Replica* first = nullptr;
  std::atomic<int> thread_count = 1;
  std::atomic<int> threads_leaving = 0;  // The program may take them for gone, but they have slots.
  std::atomic<bool> exiting = false;     // Changed under the turn.
};

// It holds only what every feature needs. Each keeps the rest in variables of its own (PerThread).
class Replica : public ThreadVariables {
 public:
  // Makes the Replica of `thread`, which takes `slot`. `process` is null for a process's first.
  static Replica& create(Thread& thread, Role role, std::uint32_t slot, ReplicaProcess* process,
                         const ThreadVariables& variables = {});
  static Replica& of(Thread& thread) { return *reinterpret_cast<Replica*>(thread.handler_state); }

  Role role() const { return role_; }
  void set_role(Role role);
  bool alone() const { return unlikely(role_ == Role::kAlone); }
  bool records() const { return likely(role_ == Role::kLeader); }
  bool follows() const { return unlikely(role_ == Role::kFollower); }
  bool leads() const { return likely(role_ != Role::kFollower); }
  // Its calls need not be the leader's one for one. See crossbuild/following.h.
  bool is_crossbuild() const { return follows() && unlikely(is_crossbuild_); }

  std::uint32_t slot() const { return slot_; }
  protocol::RingSlot& ring_slot() const { return the_variant.arena().ring(ring); }
  protocol::RingSlot& process_slot() const { return the_variant.arena().ring(process->slot); }
  protocol::VariantSlot& counters() const { return *counters_; }
  interpose::HiddenDescriptors& hidden() const { return thread.process->hidden; }

  // 8 MiB of memory of this thread's own. Dropping it frees the pages.
  static constexpr std::size_t kScratchSize = 8 * kMiB;
  std::span<std::byte> map_scratch() const;
  void drop_scratch() const;
  // The rest of its attachment, after the ring and that, is for its payload cache.
  static constexpr std::size_t kCacheSize =
      Thread::kAttachmentSize - protocol::kMaxRingSize - kScratchSize;
  Address cache_address() const {
    return thread.attachment() + protocol::kMaxRingSize + kScratchSize;
  }

  Thread& thread;
  ReplicaProcess* process;
  VirtualPid tid{};
  std::uint32_t ring;  // The slot, unless the thread reads a recording from its second ring.
  std::uint64_t record_count = 0;
  // A bit for each optional feature that has to see the thread's calls. See engine/stages.h.
  std::uint32_t active_features = 0;

 private:
  Replica(Thread& owner, std::uint32_t slot, ReplicaProcess* shared,
          const ThreadVariables& variables);

  Role role_ = Role::kAlone;
  bool is_crossbuild_ = false;
  std::uint32_t slot_;
  protocol::VariantSlot* counters_;

 public:
  protocol::RecordWriter writer;
  protocol::RecordReader reader;

 private:
  ReplicaProcess own_process_;
};

// Whether the thread has entered the monitor only to be looked at.
inline bool is_from_timer(const Thread& thread) {
  return thread.event == interpose::Event::kTick || thread.event == interpose::Event::kGlance ||
         thread.event == interpose::Event::kStep;
}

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

// The part of the stack that the kernel grows which is in use. The first thread is in the monitor.
inline Range live_part_of_first_stack(const Replica& replica) {
  constexpr std::size_t kRedZone = 128;

  const Address top = interpose::stack_top();
  const Address pointer = replica.process->first->thread.registers.rsp - kRedZone;
  if (top - pointer < interpose::kMostOfStack) return {pointer, top};
  const interpose::Mapping* initial = interpose::address_map().find(top - 1);
  return {initial != nullptr ? initial->range.start : top, top};
}

// Holds the interposer's lock. The turn is never given up or awaited meanwhile. A follower's
// threads rarely need it, since they run one at a time.
class Locked {
 public:
  explicit Locked(const Replica& replica, bool in_follower_too = false)
      : needed_(in_follower_too || replica.leads()) {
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

// Whether a leader's thread is to park for a snapshot. The child of a vfork runs on, since its
// parent cannot park before it has left.
inline bool must_gather(const Replica& replica) {
  using protocol::Gathering;
  const std::uint32_t word = the_variant.run().gathering.word.load(std::memory_order_relaxed);
  return unlikely(Gathering::phase_of(word) == Gathering::Phase::kGather) &&
         !replica.thread.process->borrows_memory;
}

}  // namespace variants
