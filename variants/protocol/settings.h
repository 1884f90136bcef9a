// The settings of a run. The coordinator fixes them before the first variant starts, and monitors
// map them read-only. Only while the leader is parked for a snapshot may `windows` and
// `has_other_builds` change.
#pragma once

#include <sys/stat.h>

#include <array>
#include <bitset>
#include <optional>

#include "ringbuf/ring.h"
#include "variants/protocol/behaviours.h"
#include "variants/protocol/protections.h"
#include "variants/protocol/tools.h"

namespace protocol {

inline constexpr unsigned kMaxVariants = ringbuf::kMaxConsumers - 1;  // One is the tap.

enum class Lockstep : std::uint8_t { kOff, kSensitive, kAll };

enum class Isolation : std::uint8_t {
  kOff,
  kWhereBorne,  // A process that needs what cannot be guarded gets it, and the user is told.
  kStrict,
};

// Where a replayed follower waits for a debugger.
struct Breakpoint {
  enum class Kind : std::uint8_t { kNone, kAtDivergence, kAtAnyCall, kAtNamedCall };

  Kind kind = Kind::kNone;
  std::uint32_t number = 0;
  std::uint64_t occurrence = 0;  // From 1.
};

// A few bytes of memory, with a value that they come to have.
struct WatchedBytes {
  static constexpr std::size_t kMost = 8;

  std::uint64_t address;
  std::uint8_t size;  // 0 if there are none.
  // The value and what is known of its neighbours, by which the source of a copy is recognised.
  std::uint8_t size_before;
  std::uint8_t size_after;
  std::array<std::uint8_t, 3 * kMost> bytes;
};

// A replayed follower reports the last store that has given `target` its value, and where it has
// copied that from or 0. See variants/triage/watchpoint.h.
struct Watchpoint {
  WatchedBytes target;
  // The target is a return address, so the store is a call. Then the follower reports the function
  // that is called, in place of a source.
  bool is_for_call;
  // The store is the last before these bytes get their value, if there are any. Nor does it come
  // after the program has entered the monitor so often, unless that is 0.
  WatchedBytes until;
  std::uint32_t last_entry;
};

struct Settings {
  // Whether every variant keeps a table of descriptors, and calls have their canonical form.
  bool tracks_descriptors() const { return has_other_builds || failover; }

  Lockstep lockstep;
  Isolation isolation;
  bool has_other_builds;  // Some follower is of another build, or such a one may join.
  bool continues;         // A follower that differs goes on where it can.
  bool failover;
  bool confined;  // The followers can never lead.
  bool relaxed;
  bool layouts_differ;
  bool has_code_layout;  // In every process. See variants/quirks/layout.h.
  bool scatters;         // These two are about perturbed copies. See diversity.h.
  bool fills_heap;
  bool has_fixed_layout;  // The leader's offsets in its window are not random.
  bool reports_crashes;   // Also those that all variants share.
  bool rewrite;
  bool rewrite_calls;
  bool trap_cpuid;
  bool is_replay;
  bool may_seed;   // A follower may be made from the running leader.
  bool has_spill;  // The files of rings have room for it.
  // A process rewrites no site before it has trapped so many calls. A short run gains nothing by
  // it.
  std::uint32_t calls_before_rewriting;
  // How many threads may have ended that a follower has yet to run, if they fit in the backlog.
  std::uint32_t most_ended_threads;
  Breakpoint breakpoint;
  Watchpoint watchpoint;
  Behaviours behaviours;
  Waivers waived;
  // The calls for which a seccomp filter that mvx was started under would kill it.
  std::bitset<512> fatal_calls;
  std::optional<Protection> labelling_module;  // AppArmor or SELinux, if one is in force.
  pid_t coordinator;
  pid_t group;                         // mvx's own process group.
  std::uint64_t shared_memory_device;  // Of /dev/shm.
  std::int64_t started_at;             // CLOCK_REALTIME, in nanoseconds.
  std::array<std::uint64_t, kMaxVariants> windows;
  std::uint64_t common_window;  // For the code layout.
  Tools tools;
  std::array<struct stat, 3> standard_streams;
  // From the table of quirks: parts of the paths of files that may hold stale pointers.
  std::array<std::array<char, 32>, 8> stale_files;
};

}  // namespace protocol
