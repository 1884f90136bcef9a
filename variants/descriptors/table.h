// The table of the program's descriptors. Every variant keeps it if the run has other builds or
// failover, since any of them may come to follow another build or to take the descriptors over.
// Otherwise only followers note what each descriptor was made as, for reports.
//
// What the variants share has the same number in all of them, so nothing is ever renumbered, and a
// number that a program prints or sends is the same too. What a follower opens for itself is real,
// and gets a number from a range that each variant keeps reserved.
#pragma once

#include <array>
#include <bitset>
#include <string_view>

#include "variants/engine/call.h"

namespace variants {

inline constexpr int kReservedStart = 96;
inline constexpr int kReservedEnd = 128;

// See failover/notifications.h.
struct Notification {
  enum class Kind : std::uint8_t { kNone, kFolder, kQueue };

  Kind kind = Kind::kNone;
  bool was_empty = false;  // Whether the queue was empty when the successor got it.
  VirtualPid owner{};      // A child has the descriptor, but not the request.
  std::uint32_t events = 0;
  int signal = 0;
  sigval value{};
  interpose::SignalSet signals_since = 0;  // The signals that the program has taken since it asked.
};

struct Descriptor {
  enum class State : std::uint8_t {
    kAbsent,
    kShared,    // Only the leader's kernel has it, but all variants know of it.
    kPrivate,   // Only this variant has it, and the others know nothing of it.
    kReserved,  // The number is kept for another variant's private descriptor.
    kExcused,   // Only the leader has it, and a rule says so.
  };

  State state = State::kAbsent;
  bool read_only = false;    // It is a file or a folder that is open for reading only.
  bool is_detached = false;  // In such a file, the builds are at different offsets.
  bool datagrams = false;
  bool is_peer = false;               // The name is a peer's address, and not a path.
  bool is_stand_in = false;           // A private file that replaces one which the world would see.
  bool differs = false;               // The user has been warned.
  std::uint8_t standard_streams = 0;  // See transcript.cc.
  std::uint16_t made_by = 0;          // The call.
  std::uint32_t rules_generation = 0;  // Of the next two. See ruled_descriptor().
  std::uint8_t policy_rule = 0;  // One more than the index of the rule that gives its policy, or 0.
  std::bitset<protocol::kMaxRules> substitutions{};  // The rules of that kind that apply to it.
  std::uint64_t since = 0;   // The leader's earlier records are about another descriptor.
  std::uint64_t offset = 0;  // Where a follower of another build is in it.
  struct {
    int epoll_plus_one = 0;
    std::uint32_t events = 0;
    std::uint64_t data = 0;
  } watch{};  // The last time that it was added to an epoll set.
  Notification notification{};
  std::array<char, 256> name{};
};

// For a huge number, and in the child of a vfork, this returns an entry whose changes are lost.
Descriptor& descriptor_at(const Replica& replica, int descriptor);
// The same, with its rules brought up to date.
Descriptor& ruled_descriptor(const Replica& replica, int descriptor);
int descriptor_table_end();

// Enters the descriptors that a program starts with, in all variants.
void note_inherited_descriptors(Call& call, const interpose::ExecTarget& loading);
// After each call that the variants have in common, or that the leader makes.
void note_descriptors(Call& call, long result);

void reserve_number(const Replica& replica, int descriptor);
bool is_reserved_number(const Replica& replica, int descriptor);
// Moves a real descriptor into the reserved range. Returns its number there, or an error.
long make_private(const Replica& replica, long descriptor);
// Closes the real one if it is private, and forgets it.
void release(const Replica& replica, int descriptor);

// For a snapshot. A follower then reserves the numbers that the leader has reserved.
void carry_descriptors(Carrier& carrier, const Replica& replica);

}  // namespace variants
