// How leadership passes from one variant to another. The coordinator steps through the phases, and
// each thread writes the phase word into its slot when it has done its part.
#pragma once

#include <fcntl.h>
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
  kCheck,     // The successor looks whether it could lead, and changes nothing.
  kCollect,   // A process of the leader's that has no keeper sends its descriptors itself.
  kTransfer,  // The successor takes the descriptors. Up to here the old leader can still go on.
  kStepDown,  // The old leader lets go of them and its locks, and leaves its PendingItems.
  kFinish,    // The successor takes what only one process can have.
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
  std::uint32_t successor;
  std::uint32_t predecessor;
  bool after_crash;
  std::uint32_t crashed_slot;  // The thread that is held at its fault, or UINT32_MAX.

  // How many more calls each of the leader's threads makes before it parks. Attempts differ in
  // that, since a pause that comes at a random time nearly always follows the slowest call.
  std::uint32_t calls_to_pass;
  ringbuf::Nanoseconds committed_at;  // On the monotonic clock.

  Alias group;
  Alias session;
  std::uint32_t alias_count;
  std::array<Alias, 16 * 1024> aliases;
};

// Why a follower's thread could not lead from where it has parked.
enum class RefusalReason : std::uint32_t {
  kNone,
  // These four would keep any follower from going on under another leader.
  kUnmatchedOutput,
  kUnreadInput,
  kUnmatchedCalls,
  kLoading,
  // The rest matter in the successor only.
  kPrivateCopy,
  kHalfMadeCall,
  kOwnCopy,
  kPipedPointer,
  kUnsettledStores,
  kOutsideWriter,
  kManyTimers,
  kManySemaphores,
  kUndoneSemaphores,
  kSpentNotification,
  kFilterForbids,
  kFilterNeedsPrivilege,
  kNotRepeated,
  kNamespaces,
  kPidNamespace,
  kUnshared,
  kLandlockDomain,
  kTerminal,
};

// State that no follower can take over, and the call that has left it.
struct Blocker {
  RefusalReason refusal_reason = RefusalReason::kNone;
  std::uint32_t call = 0;
};

// How far the leader's thread has got with a call that may block.
struct CallProgress {
  ringbuf::Nanoseconds began_at;  // On the coarse monotonic clock.
  std::uint64_t done;             // Bytes that it has sent or received.
  std::uint32_t number;
  bool is_suspended;  // It has been interrupted for a handover, and whoever leads goes on with it.

  // No signal can come before such a call any more, since the program has seen a part of it.
  bool is_half_made() const { return is_suspended && done != 0; }
};

// What a follower's thread takes on only when it comes to lead.
struct ThreadSettings {
  bool are_known;
  int death_signal;
  std::array<std::uint64_t, 16> affinity;
  std::array<char, 16> name;  // Empty unless the old leader's thread has just left it.
};

// As many descriptors as the kernel passes with one message.
inline constexpr std::size_t kDescriptorsPerBatch = 253;

struct PassedDescriptor {
  enum class Kind : std::uint8_t {
    kDescriptor,

    kAsync,     // It sends SIGIO to an owner.
    kReserved,  // Some variant uses the number for itself.
    kLockList,  // The fdinfo file of a descriptor with POSIX locks. These are from keepers only.
    kFolder,
    kExecutable,
  };

  int number = 0;
  Kind kind = Kind::kDescriptor;
  bool close_on_exec = false;
  f_owner_ex owner{};  // With kAsync, as the program knows it.
};

// What belongs to a process and is not a descriptor.
struct ProcessSettings {
  std::array<rlimit, RLIM_NLIMITS> limits;
  mode_t umask;
};

struct PendingItem {
  enum class Kind : std::uint8_t { kSignal, kChild, kSemaphore };

  Kind kind;
  // These two have the pids that the program knows. The first is 0 if any thread may have the
  // signal.
  pid_t tid;
  siginfo_t info;
  // What is to be added to a semaphore when the process ends.
  struct Adjustment {
    int set;
    std::uint16_t number;
    int amount;
  } adjustment;
};

// The start of a file from the coordinator. That many of the three kinds of entry follow.
struct ProcessState {
  struct Watch {
    int epoll;
    int target;
    std::uint32_t events;
    bool is_tied_to_process;  // As a signalfd or a pidfd is, so the successor has to add it anew.
    std::uint64_t data;
  };
  struct Lock {
    int descriptor;
    bool writes;
    std::int64_t start;
    std::int64_t length;
  };

  ProcessSettings process_settings;
  // As the program knows it, or 0 if that is the one of its oldest process and not mvx's own.
  pid_t group;
  std::uint32_t descriptor_count;
  std::uint32_t watch_count;
  std::uint32_t lock_count;
};

// The value of the SIGSEGV that makes a leader's thread leave a call, in order to park.
inline constexpr int kInterruptionCookie = 0x6d767870;
// These make a process a placeholder: the first ends a thread, and the second is for the last one.
inline constexpr int kDismissalCookie = 0x6d767864;
inline constexpr int kPlaceholderCookie = 0x6d767868;

}  // namespace protocol
