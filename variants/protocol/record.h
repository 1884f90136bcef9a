// The bodies of the frames that make up a record. frames.h says in which order they come.
#pragma once

#include <array>
#include <csignal>
#include <cstddef>
#include <cstdint>

#include "variants/protocol/turn.h"

namespace protocol {

// Numbers for what is not a system call. Entry::number has the 32 bits of one that is.
enum class Pseudo : std::uint64_t {
  kRdtsc = std::uint64_t{1} << 32,
  kRdtscp,
  kCpuid,
  kFault,         // The arguments are the signal and the instruction's address.
  kForeignCall,   // int 0x80
  kDetour,        // A detoured function has returned.
  kNothing,       // For reports: the thread had not made its next call.
  kFunction,      // A function that a plugin has detoured is called, or returns.
  kSharedAccess,  // An instruction has used memory that may be written from outside the run.
  kSegmentLimit,  // LSL, which can tell the number of the processor.
  kPlaintext,     // A function that encrypts and sends is called. The argument is the size.
};

struct Entry {
  std::uint64_t number;
  std::array<std::uint64_t, 6> arguments;

  bool is_pseudo() const { return number > UINT32_MAX; }
  bool is(Pseudo what) const { return number == static_cast<std::uint64_t>(what); }
};

inline constexpr Entry kNoCall{static_cast<std::uint64_t>(Pseudo::kNothing), {}};

enum EntryDetail : std::uint16_t {
  // A follower may skip this record, which has no signals and keeps the turn.
  kSkippable = 1,
  // The leader waits until each follower has asked for the same.
  kHeld = 2,
  // It is about to crash, so one that has not may take over.
  kCrash = 4,
  // The call loads the leader's own build.
  kLoads = 8,
  // It is made to fail: the record has its result and no more.
  kInjected = 16,
  // The program's seccomp filter forbids it. The record has its result and no more.
  kForbidden = 32,
};

enum EndDetail : std::uint16_t {
  kEndsTurn = 1,  // The thread goes on without the turn.
  kCounted = 2,   // The record is of one of the leader's calls.
};

// A buffer is sent in as many pieces as it takes.
enum PieceDetail : std::uint16_t {
  kLastPiece = 1,
  kFaulted = 2,  // The rest could not be read.
};

// Of a frame that stands for such a piece. If it has a body, that is the slot's new copy.
struct CachedDetail {
  static constexpr std::size_t kSlots = 256;

  std::uint8_t slot;
  bool is_output : 1;
  bool is_last : 1;
  bool erases : 1;  // It stands for nothing, and all slots are to be erased.
  std::uint8_t unused : 5;
};

enum class Domain : std::uint16_t {
  kNone,     // The thread shares memory with nobody.
  kPrivate,  // The threads of one address space.
  kRun,      // All processes of the run that share memory with another, or could.
};

struct Signal {
  siginfo_t info;
  std::uint64_t mask;  // What was blocked when it came.
};

struct Preemption {
  enum class Place : std::uint8_t {
    // These three are only in recordings without exact points. See recording/old_preemption.h.
    kRepeatingLoop,
    kCountingLoop,
    kSmallLoop,

    kAnywhere,
    kExact,      // At the Point before it. `count` is the address of a PAUSE to rewrite, or 0.
    kMilestone,  // The same, but nothing was waiting for the thread.
    kPause,      // At the rewritten PAUSE that is number `count` since the last record.
    kLock,       // Likewise at a function that takes a lock.
    kLease,      // Where its limits on shared memory have made it fault or step.
  };
  std::uint64_t address;
  std::uint64_t count;
  std::uint32_t ticks;  // Since the thread's last record.
  Place place;
  std::array<std::uint8_t, 3> unused;
};

// What it takes to recognise a pointer in any variant.
struct PointerForms {
  std::array<std::uint64_t, 2> windows;  // A bit for each that a variant may have.
  std::uint64_t guard;                   // With which glibc mangles some.
};

// The state of a thread where it is pre-empted. interpose/x86/ has the forms of its parts.
struct ExactPoint {
  using Condition = std::array<std::uint64_t, 2>;

  std::array<std::uint64_t, 16> registers;
  std::array<std::uint64_t, 80> vectors;
  PointerForms forms;
  std::array<Condition, 12> conditions;
  std::array<std::uint8_t, 96> code;
  std::uint8_t code_size;
  std::uint8_t condition_count;
  bool is_in_repetition;  // Of `rep stos` or `rep movs`.
  bool is_in_loop;        // A short one, which a breakpoint slows down more.
  bool has_counter;       // One of the conditions is on a word that has been counting up.
  std::uint8_t unused;
  std::uint16_t flags;
};

// Of part of a page at that point. See scheduling/state_digest.h. Less than a word is its own
// digest.
struct RangeDigest {
  // A page that changes is recorded in parts of this size, after the numbers that have changed.
  static constexpr std::size_t kPartSize = 512;

  std::uint64_t address : 48;
  std::uint64_t size : 16;
  std::uint64_t digest;
};

// What a process has stored in one page of a mirrored file, since its last call.
struct PageStores {
  static constexpr std::size_t kSize = 4096;

  std::uint64_t mirror;
  std::uint64_t offset;
  std::uint64_t earlier_digest;                   // Of the page before the first store.
  std::array<std::uint64_t, kSize / 64> changed;  // A bit for each byte.
  std::array<std::byte, kSize> bytes;             // The whole page now.
};

// A page of a mirrored file that no process has used before.
struct PageFill {
  std::uint32_t mirror;
  std::uint32_t generation;
  std::uint64_t offset;
  std::array<std::byte, PageStores::kSize> bytes;
};

enum FillDetail : std::uint16_t {
  kRefill = 1,  // The page has been used, but somebody outside the run has changed it.
};

// Whether each of a process's accesses to a mirror faults from now on.
struct TrapChange {
  std::uint32_t mirror;
  std::uint32_t is_on;
};

// What a process may do with shared memory from now on. See variants/sharing/detaching.h.
struct AccessChange {
  std::uint64_t start;
  std::uint64_t end;
  std::uint32_t allowed;  // PROT_ bits, of those that the program has given the pages.
  std::uint32_t is_for_one_instruction;
};

// The leader has changed a mirrored file with the current call.
struct MirrorChange {
  std::uint32_t index;
  std::uint32_t generation;
  std::uint64_t offset;  // Where the call's data went.
  std::uint64_t size;    // Of the file now.
};

}  // namespace protocol
