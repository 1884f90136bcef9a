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
  kFault,        // The arguments are the signal and the instruction's address.
  kForeignCall,  // int 0x80
  kDetour,       // A detoured function has returned.
  kNothing,      // For reports: the thread had not made its next call.
  kFunction,     // A function that a plugin has detoured is called, or returns.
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
    kRepeatingLoop,  // The thread's state repeats at `address`.
    kCountingLoop,   // It does, but for one register, which is at `count`, or for `counters in
                     // memory`.
    kSmallLoop,      // It has stayed near `address` all along.
    kAnywhere,
  };

  std::uint64_t address;
  std::uint64_t count;
  std::uint32_t ticks;  // Since the thread's last record.
  Place place;

  // A word of memory that changes each time round, as the counters of a JIT's profile do.
  struct CountedWord {
    std::uint64_t address;  // 0 if there is none.
    std::uint64_t value;

    bool operator==(const CountedWord&) const = default;
  };
  using CountedWords = std::array<CountedWord, 16>;
  CountedWords counted_words;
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

// The leader has changed a mirrored file with the current call.
struct MirrorChange {
  std::uint32_t index;
  std::uint32_t generation;
  std::uint64_t offset;  // Where the call's data went.
  std::uint64_t size;    // Of the file now.
};

}  // namespace protocol
