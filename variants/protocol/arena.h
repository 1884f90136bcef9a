// The shared memory of a run. It is sparse, and made of several files, so that each process can be
// given just what it may read or write. The **arena** is mapped in one piece, of these parts:
//
//   the start of Run                                  written by the coordinator only
//   the rest of Run, a RingSlot for each ring         written by the leader and the coordinator
//   for each variant, and then for the tap:
//     VariantHeader, a VariantSlot for each slot      written by that variant and the leader
//
// The rings' data, which is all that the program reads and sends, is not in the arena. Each of the
// program's processes has a file for its own rings, which no other gets (mvx/arena/ring_files.h).
//
// A slot stands for one thread of the program, in all variants. A process is known by the slot of
// its first thread. A slot has one ring, and in a run that replays a recording a second one, which
// the coordinator fills.
//
// Nobody trusts what is in a follower's area. Nothing here holds a pointer, since each process maps
// it somewhere else.
#pragma once

#include <sys/types.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <climits>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "ringbuf/futex.h"
#include "ringbuf/ring.h"
#include "variants/protocol/build.h"
#include "variants/protocol/differences.h"
#include "variants/protocol/handover.h"
#include "variants/protocol/known_file.h"
#include "variants/protocol/leases.h"
#include "variants/protocol/pipe_ledger.h"
#include "variants/protocol/record.h"
#include "variants/protocol/recorded_leader.h"
#include "variants/protocol/refusals.h"
#include "variants/protocol/rules.h"
#include "variants/protocol/seed.h"
#include "variants/protocol/settings.h"
#include "variants/protocol/tools.h"
#include "variants/protocol/turn.h"

namespace protocol {

inline constexpr std::uint32_t kMaxSlots = 16 * 1024;
inline constexpr std::size_t kMaxGuards = 64;
inline constexpr std::size_t kMaxRingSize = std::size_t{2} << 20;
// A replay keeps in memory all that the recorder has read at one look.
inline constexpr std::uint64_t kMaxRecordedLag = std::uint64_t{768} << 20;
inline constexpr ringbuf::Nanoseconds kTickPeriod = 4 * ringbuf::kMillisecond;
inline constexpr std::size_t kWindowSize = std::size_t{1} << 40;
// Executables and libraries lie in this much of it, and data above.
inline constexpr std::size_t kCodePartOfWindow = std::size_t{384} << 30;

// The heap and the first stack lie at the start and the end of the rest.
inline constexpr std::size_t kEndOfHeapInWindow = std::size_t{516} << 30;
inline constexpr std::size_t kStartOfStackInWindow = std::size_t{984} << 30;

// For the identity of a System V segment.
inline constexpr std::uint64_t kSegmentDevice = UINT64_MAX;

// A file or System V segment that is mapped shared. Each follower has its own copy.
struct Mirror {
  std::atomic<bool> in_use;
  std::uint32_t generation;
  FileIdentity identity;
  // These are about the pages that followers have. See variants/memory/fills.h.
  std::uint64_t unsent_end;  // They have all from here on.
  std::uint64_t filled_end;  // From here up to that, they have none.
  std::uint64_t fill_count;
  // These are about writers outside the run. See variants/memory/outside_stores.h.
  bool is_checked;
  bool expects_outsiders;
  std::uint32_t accesses_to_trap;
};

// Digests of the first pages of a mirror, as the followers have them.
using PageDigests = std::array<std::uint32_t, 256>;

// Which of 64 pages of a mirror the followers have.
struct FilledPages {
  std::uint32_t mirror;
  std::uint32_t generation;
  std::uint64_t region;
  std::uint64_t pages;
};

inline constexpr std::size_t kMaxKnownFiles = 1024;
inline constexpr std::size_t kMaxMirrors = 1024;

template <std::size_t kSize>
class AtomicBits {
 public:
  bool has(std::size_t index) const {
    return index < kSize && (words_[index / 64] >> index % 64 & 1) != 0;
  }
  void add(std::size_t index) { words_[index / 64] |= std::uint64_t{1} << index % 64; }
  void assign(const AtomicBits& other) {
    for (std::size_t i = 0; i < words_.size(); ++i)
      words_[i].store(other.words_[i].load(std::memory_order_relaxed), std::memory_order_relaxed);
  }

 private:
  std::array<std::atomic<std::uint64_t>, kSize / 64> words_{};
};

// One file of the arena, and where it is mapped.
struct ArenaPart {
  std::size_t offset;
  std::size_t size;
};

// What the size of the arena follows from.
struct Geometry {
  std::uint8_t variant_count = 0;  // With those that may yet join.
  std::uint8_t joiner_count = 0;   // Those last ones. Their areas share a file.
  bool has_tap = false;            // The coordinator reads the rings too.
  bool has_replay = false;
  std::uint32_t slot_count = 0;

  // The tap's place among the variants, as a consumer and for its area.
  unsigned tap() const { return variant_count; }
  unsigned area_count() const { return variant_count + (has_tap ? 1 : 0); }
  std::uint32_t replay_ring(std::uint32_t slot) const { return slot_count + slot; }
  std::uint32_t ring_count() const { return has_replay ? 2 * slot_count : slot_count; }

  std::size_t area_offset(unsigned variant) const;
  std::size_t control_size() const { return area_offset(area_count()); }

  // The first two are the coordinator's and the leader's. Then come the areas, and last the tap's.
  static constexpr unsigned kFirstAreaPart = 2;
  unsigned part_count() const { return part_of(variant_count - 1) + (has_tap ? 2 : 1); }
  unsigned part_of(unsigned variant) const {
    return kFirstAreaPart + std::min<unsigned>(variant, variant_count - joiner_count);
  }
  ArenaPart part(unsigned index) const;

  // In any file of rings.
  static std::size_t ring_offset(std::uint32_t ring) { return ring * kMaxRingSize; }
  std::size_t total_size() const { return control_size() + ring_offset(ring_count()); }
};

// Where a thread's ring and its spill lie in their file. The file is sparse, and each slot has so
// much of it that no place is used again while anyone could still be freeing it.
class RingPlace {
 public:
  constexpr RingPlace() = default;
  RingPlace(std::uint32_t ring, std::uint32_t generation) : ring_(ring), generation_(generation) {}

  static constexpr std::uint64_t spill_offset(std::uint32_t slot) {
    return (slot + std::uint64_t{1}) * kSpillSize;
  }
  // Of a position in the spill, or with none of the ring itself.
  std::uint64_t offset_of(std::optional<std::uint64_t> position) const {
    if (!position) return Geometry::ring_offset(ring_);
    return spill_offset(ring_) + ((std::uint64_t{generation_} << 40) + *position) % kSpillSize;
  }

 private:
  static constexpr std::uint64_t kSpillSize = std::uint64_t{1} << 48;

  std::uint32_t ring_ = 0;
  std::uint32_t generation_ = 0;
};

struct Run {
  // Every call looks at the start of this, and at that of the handover.
  Settings settings;

  // These change only in a handover or a join.
  std::uint32_t leader;
  std::uint32_t crossbuild_variants;  // A bit for each variant that follows as another build does.
  std::uint32_t first_build;          // A bit for each variant that rules take for the leader.
  Gathering gathering;
  // A follower is about to be seeded, or a lost one to be replaced, so the leader goes on
  // recording.
  std::atomic<bool> expects_follower;
  // Under lockstep, the time until which calls wait for that follower, or 0.
  std::atomic<ringbuf::Nanoseconds> awaited_until;
  alignas(ringbuf::kCacheLine) Handover handover;
  RecordedLeader recorded_leader;

  // How large the backlog may become. See Arena::backlog_size().
  alignas(ringbuf::kCacheLine) std::atomic<std::uint64_t> lag_allowance;

  // The files of this machine are those between these. In a replay, the recording's come first.
  alignas(ringbuf::kCacheLine) std::atomic<std::uint32_t> first_known_file;
  std::atomic<std::uint32_t> known_file_count;
  std::array<KnownFile, kMaxKnownFiles> known_files;

  // Of the executables that may have a guard. See mvx/services/executable_guards.cc.
  std::array<std::atomic<std::uint64_t>, kMaxGuards> guarded_inodes;

  // For a thread that is inspected. See variants/triage/inspection.h.
  struct {
    std::uint64_t slot;  // Of a return address on its stack, or 0.
    std::uint64_t return_address;
  } inspection;

  std::array<Build, kMaxVariants> builds;
  std::array<Descent, kMaxVariants> descents;
  Rules rules;

  // From here on, each of the leader's processes can write it. So it holds no code, path or
  // setting.
  alignas(4096) ringbuf::Audience followers;
  ringbuf::Audience replayers;  // Only its alarm is used.
  std::atomic<std::uint32_t> slots_used;
  std::atomic<bool> is_recorded;
  // A runtime that depends on the addresses of its data has started without the code layout.
  std::atomic<bool> is_immovable;
  std::atomic<std::uint32_t> mirror_limit;  // None from here on is in use. Changed under the turn.
  // Orders notes among threads.
  alignas(ringbuf::kCacheLine) std::atomic<std::uint64_t> note_count;
  Turn turn;  // Of the domain of all processes that share memory.
  LeaseTable leases;
  Refusals refusals;
  std::array<std::atomic<std::uint64_t>, kMaxInjections> injection_occurrences;
  std::uint64_t trapped_accesses;  // Changed under the turn.
  std::array<Mirror, kMaxMirrors> mirrors;
  std::array<PageDigests, kMaxMirrors> page_digests;
  std::array<FilledPages, std::size_t{128} * 1024> filled_pages;  // A hash table.
};

enum class SlotState : std::uint32_t {
  kFresh,
  kInUse,
  kRetired,  // The leader is done with it. It is free once the followers are too.
};

struct RingSlot {
  ringbuf::Head head;
  std::atomic<SlotState> state;
  std::uint32_t ring_size;
  std::atomic<std::uint64_t> ring_file;  // The inode of the file that has its data, or 0.
  std::uint32_t generation;              // How many threads have had the slot.
  std::atomic<bool> abandoned;           // The thread could not be made.
  pid_t tid;                             // As the program knows it.
  std::atomic<std::uint32_t> holds;      // How many records with kHeld the thread has written.
  // The last of those for which it has sent Evidence.
  std::atomic<std::uint32_t> evidence_sent_for;
  std::atomic<bool> sleeps_while_held;
  std::atomic<bool> is_crashing;  // It is being held at a record with kCrash.
  bool has_read_nothing;          // The thread was killed in a read that had yet to take anything.
  CallProgress progress;
  ThreadSettings settings;

  // The rest of these are about a process.
  // If the process dies now, that is what the program or the user wants.
  std::atomic<bool> is_meant_to_die;
  std::atomic<bool> runs_detached;  // It is running the program's code without the shared turn.
  bool has_pid_namespace;  // The pids that it or its children see are not the coordinator's.
  // It has accepted a connection, or been told from outside to end. See
  // mvx/control/main_process.cc.
  bool has_served;
  std::uint64_t listener;  // The inode of the last socket that it or a forebear has bound, or 0.
  bool was_killed;         // The leader's process is dead, and a successor is to take its place.
  // The coordinator has the keeper hand over the descriptors below `descriptor_limit`.
  std::atomic<std::uint32_t> keeper_orders;
  int descriptor_limit;
  bool acts_as_keeper;           // It has none, so it does that itself.
  std::uint32_t representative;  // The slot of the thread that acts for it in a handover.
  // For a snapshot. A follower may still be in the last handover then.
  std::uint32_t capturer;
  bool is_subreaper;
  std::atomic<int> executable_descriptor;
  FileIdentity executable;
  // The thread's last ticket, and where in the ring it is.
  Ticket ticket;
  std::uint64_t ticket_position;
  // By a process: the mirrors that it has mapped now, and all that its followers may ask for.
  AtomicBits<kMaxMirrors> mirrors_used;
  AtomicBits<kMaxMirrors> mirrors_seen;
  AtomicBits<kMaxKnownFiles> files_seen;
};

// Only its thread adds to it, so that takes no locked instruction.
class Counter {
 public:
  void add(std::uint64_t amount) { set(get() + amount); }
  void set(std::uint64_t value) { value_.store(value, std::memory_order_relaxed); }
  std::uint64_t get() const { return value_.load(std::memory_order_relaxed); }

 private:
  std::atomic<std::uint64_t> value_;
};

inline constexpr pid_t kUnborn = -1;

struct VariantSlot {
  ringbuf::Cursor cursor;
  // These keep counting when the slot is reused.
  alignas(ringbuf::kCacheLine) Counter calls;
  Counter slow_calls;
  Counter progress;  // The leader's calls that it has made or got past.
  // A leader may be killed between counting a call and publishing it, and no follower then gets to
  // that call. These are the counts without it, and where in the ring it ends.
  std::uint64_t earlier_calls;
  std::uint64_t earlier_progress;
  std::uint64_t end_of_last_call;
  Counter bytes_compared;
  Counter bytes_ignored;
  Counter turn_wait;                 // Nanoseconds, as a leader.
  std::atomic<std::uint64_t> ticks;  // Of kTickPeriod of CPU time.
  // The coordinator adds one when it has dealt with a message that the thread waits on.
  std::atomic<std::uint32_t> answers;
  std::uint32_t build_answer;   // To Topic::kIdentify.
  std::uint64_t offset_answer;  // To Topic::kFindData.
  Detour detour_answer;         // To Topic::kFindFunction. It replaces nothing if there is none.
  std::atomic<std::uint32_t> agreed;      // The last of RingSlot::holds that a follower has met.
  std::atomic<std::uint32_t> disagreed;   // The last of those at which it has diverged.
  std::atomic<bool> may_nap;              // It may be asleep. Only under lockstep is this kept.
  std::atomic<std::uint32_t> generation;  // That of the ring, once the variant may use the slot.
  std::atomic<bool> is_replayed;          // The thread reads the slot's second ring.
  std::atomic<pid_t> real_pid;            // In the coordinator's pid namespace.
  std::atomic<pid_t> real_tid;            // kUnborn at first, and 0 once the thread has ended.
  std::atomic<bool> done;                 // A follower will not look at the slot again.
  std::atomic<bool> following;  // A follower's process has not reached its end, so must not die.

  std::atomic<std::uint32_t> gathered;  // The last Gathering::word that the thread has dealt with.

  // In a handover.
  std::atomic<std::uint32_t> stage;  // The last Handover::word that the thread has dealt with.
  Blocker known_blocker;             // Of a process, as far as that is known without a handover.
  std::atomic<bool> is_placeholder;
  RefusalReason refusal_reason;
  std::uint32_t refused_for_call;  // The number of the call that it is about, if any.
  Entry in_doubt;                  // The call whose record the leader has not finished, if any.
  // Of a successor's process: the descriptors that its build does not have.
  std::uint32_t unknown_count;
  std::array<int, 32> unknown;

  void count_call() {
    calls.add(1);
    progress.add(1);
  }
  // The thread is about to publish its ring up to `end`. It may die at any instruction.
  void count_leaders_call(std::uint64_t end) {
    earlier_calls = calls.get();
    earlier_progress = progress.get();
    std::atomic_signal_fence(std::memory_order_release);
    end_of_last_call = end;
    std::atomic_signal_fence(std::memory_order_release);
    count_call();
  }
  // Once it is dead.
  void forget_unpublished_call(const ringbuf::Head& head);

  // For a seeded follower, with the leader's counts.
  void start_at(std::uint64_t call_count, std::uint64_t progress_count, bool has_ended) {
    calls.set(call_count);
    progress.set(progress_count);
    if (has_ended) real_tid = 0;
  }
};

struct VariantHeader {
  // For a seeded follower, likewise.
  void start_at(Ticket ticket, std::uint32_t shared_anonymous, std::uint64_t pipe_count) {
    order.finish(ticket - 1);
    shared_anonymous_count = shared_anonymous;
    pipes.pipe_count = pipe_count;
  }

  TicketOrder order;
  // A thread that shares memory with other processes was pre-empted at an arbitrary point.
  std::atomic<bool> inexact;
  std::array<std::atomic<std::uint64_t>, kMaxRules> rule_hits;
  std::atomic<std::uint64_t> breakpoint_count;
  std::atomic<std::uint32_t> shared_anonymous_count;  // Of the mappings that it has made.
  PipeLedger pipes;
  DifferenceTable differences;
  PipedTexts piped_texts;
};

// A view of the mapped control part: everything but the rings' data.
class Arena {
 public:
  constexpr Arena() = default;
  Arena(void* base, Geometry geometry);

  Geometry geometry() const { return geometry_; }
  Run& run() const { return *reinterpret_cast<Run*>(base_); }
  const Settings& settings() const { return run().settings; }
  RingSlot& ring(std::uint32_t slot) const { return reinterpret_cast<RingSlot*>(&run() + 1)[slot]; }
  VariantHeader& header(unsigned variant) const {
    return *reinterpret_cast<VariantHeader*>(base_ + geometry_.area_offset(variant));
  }
  VariantSlot& slot(unsigned variant, std::uint32_t slot) const {
    return reinterpret_cast<VariantSlot*>(&header(variant) + 1)[slot];
  }
  std::uint32_t slots_used() const;

  // Whether anyone needs the leader's records, now or later.
  bool has_followers() const {
    return has_live_followers() || run().is_recorded.load(std::memory_order_relaxed) ||
           run().expects_follower.load(std::memory_order_relaxed);
  }
  bool has_live_followers() const {
    return (run().followers.members.load(std::memory_order_relaxed) & ~(1U << geometry_.tap())) !=
           0;
  }

  // A killed process cannot give its mirrors up, so this is worked out when needed.
  bool is_mirror_mapped(std::uint32_t index) const;

  // The followers, and the tap, that have not finished with a slot.
  std::uint32_t users_of(std::uint32_t index) const;

  RingPlace place_of(std::uint32_t index) const { return {index, ring(index).generation}; }
  // The memory that lagging consumers tie up: spills, and the rings of threads that have ended.
  std::uint64_t backlog_size() const;

  // Readies a free slot for a new thread.
  void prepare_slot(std::uint32_t index, std::uint32_t ring_size, std::uint64_t ring_file) const;
  // Its part for one variant. The leader does that for those that read its rings.
  void prepare_for(unsigned variant, std::uint32_t index, std::uint32_t generation,
                   bool is_replayed) const;
  // For a slot whose thread could not be made.
  void abandon_slot(std::uint32_t index) const;

  // Frees `turn` if the leader's thread in `slot` has died holding it.
  void recover_turn(Turn& turn, std::uint32_t slot) const;

  // Gives up the slots of a process's threads once they are gone, but for `spared`. The process's
  // own slot stays taken, with its ring closed, unless it is the end of the process.
  void release_threads(unsigned variant, pid_t real_pid, std::uint32_t process_slot,
                       std::uint32_t spared) const;
  void release_process(unsigned variant, pid_t real_pid, std::uint32_t process_slot) const;
  void release_slot(unsigned variant, std::uint32_t index) const;

 private:
  std::byte* base_ = nullptr;
  Geometry geometry_;
};

}  // namespace protocol
