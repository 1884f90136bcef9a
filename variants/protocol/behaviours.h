// The ways in which the monitor has changed since recording format 1. A recording names those that
// were in force when it was made, and its replay has only those. A live run has them all.
//
// A change needs an entry here if a follower would otherwise misread an earlier record, or find a
// difference that it did not find then. A frame that followers merely take if it is there needs one
// too, so that an earlier mvx refuses the recording by name. Names are stored, so they never
// change.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace protocol {

enum class Behaviour : std::uint8_t {
  kSandboxes,        // seccomp and Landlock calls are made, where they were refused.
  kMappedStores,     // Stores to shared file mappings are recorded and compared.
  kPartialOutput,    // What the kernel has stored for a call that failed or was cut short is
                     // recorded.
  kStrictPointers,   // A pointer may differ only in what provably stays inside its process.
  kCounterFaults,    // RDTSC faults after PR_SET_TSC.
  kExactPreemption,  // A thread is pre-empted at an exact point, or at a PAUSE.
  kPartialMirrors,   // Of a large file, only the pages that are mapped are recorded.
  kCachedPayloads,   // Data that comes again and again is named, and not repeated.
  kLeases,           // Processes that share memory run in parallel.
  kLaterRows,        // The rows of the table with kAddedLater exist.
  kOutsideStores,    // What is stored to a mapped file from outside the run is recorded.
  kPidNamespaces,    // A new thread may have another tid than its parent has been told.
  kPlaintext,        // What enters a TLS library is recorded, and so are strings for other builds.
  kHandovers,        // The records go on after a handover, and begin with what it has changed.
  kQuietAddresses,   // Memory is placed where its addresses are least like other data.
};

inline constexpr std::array<std::string_view, 15> kBehaviourNames = {
    "sandboxes",        "mapped-stores",   "partial-output",  "strict-pointers", "counter-faults",
    "exact-preemption", "partial-mirrors", "cached-payloads", "leases",          "later-rows",
    "outside-stores",   "pid-namespaces",  "plaintext",       "handovers",       "quiet-addresses"};

class Behaviours {
 public:
  static constexpr Behaviours all() {
    Behaviours every;
    every.bits_ = (std::uint64_t{1} << kBehaviourNames.size()) - 1;
    return every;
  }

  constexpr bool has(Behaviour behaviour) const { return (bits_ & bit_of(behaviour)) != 0; }
  constexpr void add(Behaviour behaviour) { bits_ |= bit_of(behaviour); }
  constexpr bool operator==(const Behaviours&) const = default;

 private:
  static constexpr std::uint64_t bit_of(Behaviour behaviour) {
    return std::uint64_t{1} << static_cast<unsigned>(behaviour);
  }

  std::uint64_t bits_ = 0;
};

}  // namespace protocol
