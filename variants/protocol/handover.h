// How leadership passes from one variant to another. The coordinator steps through the phases, and
// each thread writes the phase word into its slot when it has done its part.
#pragma once

#include <sys/resource.h>
#include <sys/types.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstdint>

#include "ringbuf/futex.h"

namespace protocol {

enum class Phase : std::uint32_t {
  kRunning,
  kPause,     // The leader's threads park between calls. Then the followers come to the same place.
  kInherit,   // The heir takes the descriptors. Up to here the old leader can still go on.
  kAbdicate,  // The old leader lets go of them and its locks, and leaves its Remnants.
  kSettle,    // The heir takes what only one process can have.
};

// Two real pids that have changed places: one that the program knows, and the leader's for it.
struct Alias {
  pid_t known = 0;
  pid_t real = 0;
};

struct Handover {
  static constexpr std::uint32_t kPhaseCount = 8;
  static constexpr Phase phase_of(std::uint32_t word) { return Phase{word % kPhaseCount}; }

  Phase phase() const { return phase_of(word.load(std::memory_order_relaxed)); }

  pid_t translate(pid_t pid) const {
    for (std::uint32_t i = 0; i < alias_count; ++i) {
      if (pid == aliases[i].known) return aliases[i].real;
      if (pid == aliases[i].real) return aliases[i].known;
    }
    return pid;
  }
  // For the id of a group or a session, with the alias of the program's first.
  pid_t translate(pid_t id, Alias first) const {
    if (id == first.known) return first.real;
    return id == first.real ? first.known : translate(id);
  }

  // The phase, above which the attempts are counted, so that no word comes twice.
  std::atomic<std::uint32_t> word;
  std::atomic<std::uint32_t> completed;  // How many times the leader has changed.
  std::uint32_t heir;
  std::uint32_t predecessor;
  bool after_crash;
  ringbuf::Nanoseconds committed_at;  // On the monotonic clock.

  Alias group;
  Alias session;
  std::uint32_t alias_count;
  std::array<Alias, 16 * 1024> aliases;
};

// Why a follower's thread could not lead from where it has parked.
enum class Hindrance : std::uint32_t {
  kNone,
  kUnmatchedOutput,  // These four pass by themselves.
  kUnreadInput,
  kUnmatchedCalls,
  kLoading,
  kPrivateCopy,
  kManyTimers,
};

// As many descriptors as the kernel passes with one message.
inline constexpr std::size_t kParcelSize = 253;

struct Heirloom {
  enum class Kind : std::uint8_t {
    kDescriptor,
    kEpoll,     // The heir makes its own, since the data in it is the old leader's.
    kAsync,     // It sends SIGIO to an owner.
    kReserved,  // Some variant uses the number for itself.
    kLockList,  // The fdinfo file of a descriptor with POSIX locks. These are from keepers only.
    kFolder,
    kRoot,
    kExecutable,
  };

  int number = 0;
  Kind kind = Kind::kDescriptor;
  bool close_on_exec = false;
  pid_t owner = 0;  // With kAsync, as the program knows it.
};

// What belongs to a process and is not a descriptor.
struct Habits {
  std::array<rlimit, RLIM_NLIMITS> limits;
  mode_t umask;
};

struct Remnant {
  enum class Kind : std::uint8_t { kSignal, kChild };

  Kind kind;
  // These two have the pids that the program knows. The first is 0 if any thread may have the
  // signal.
  pid_t tid;
  siginfo_t info;
};

// The start of a file from the coordinator. That many of the three kinds of entry follow.
struct Estate {
  struct Watch {
    int epoll;
    int target;
    std::uint32_t events;
    std::uint64_t data;
  };
  struct Lock {
    int descriptor;
    bool writes;
    std::int64_t start;
    std::int64_t length;
  };

  Habits habits;
  pid_t group;  // As the program knows it, or 0 if that is the one of its oldest process.
  std::uint32_t heirloom_count;
  std::uint32_t watch_count;
  std::uint32_t lock_count;
};

// The value of the SIGSEGV that makes a leader's thread leave a call, in order to park.
inline constexpr int kInterruptionCookie = 0x6d767870;

}  // namespace protocol
