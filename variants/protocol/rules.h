// The expected differences between two builds, as followers find them in the arena.
// mvx/rules/rules_file.cc makes them from the user's file.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <span>

#include "variants/protocol/pattern.h"
#include "variants/protocol/record.h"

namespace protocol {

inline constexpr std::size_t kMaxRules = 128;

struct CallMatch {
  struct Argument {
    enum class Kind : std::uint8_t { kAny, kNumber, kPath };

    Kind kind = Kind::kAny;
    std::int64_t number = 0;  // An int in the table is compared as one.
  };

  static constexpr std::uint32_t kNoCall = UINT32_MAX;

  // The callbacks take the index of an argument, and give its significant bits and its path.
  bool matches(const Entry& entry, auto bits_of, auto path_of) const {
    if (number != entry.number) return false;
    const Pattern* pattern = paths.data();
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      const Argument wanted = arguments[i];
      if (wanted.kind == Argument::Kind::kPath && !pattern++->matches_whole(path_of(i)))
        return false;
      if (wanted.kind == Argument::Kind::kNumber &&
          ((entry.arguments[i] ^ wanted.number) & bits_of(i)) != 0)
        return false;
    }
    return true;
  }

  // In the form that syscalls::canonical() gives.
  std::uint32_t number = kNoCall;
  std::array<Argument, 6> arguments{};
  std::array<Pattern, 2> paths{};  // For the first and the second argument of the kind kPath.
};

// What rules know a descriptor by.
struct StreamName {
  int descriptor;
  std::string_view name;
  bool is_peer;
};

// Which descriptors a rule is about.
struct StreamMatch {
  enum class Kind : std::uint8_t { kAll, kPath, kPeer, kDescriptor };

  bool matches(const StreamName& stream) const {
    if (kind == Kind::kAll) return true;
    if (kind == Kind::kDescriptor) return descriptor == stream.descriptor;
    return !stream.name.empty() && stream.is_peer == (kind == Kind::kPeer) &&
           name.matches_whole(stream.name);
  }

  Kind kind = Kind::kAll;
  int descriptor = 0;
  Pattern name;  // A path as it was opened, or a peer as "10.0.0.1:80", "[::1]:80" or a path.
};

enum class Policy : std::uint8_t { kCompare, kIgnore, kPrivate };

struct Rule {
  enum class Kind : std::uint8_t { kSkip, kAnswer, kSubstitute, kPolicy, kPhase, kPair };

  Kind kind = Kind::kSkip;
  // Where its hits are counted. A rule in the file that has several patterns is several of these.
  std::uint8_t counter = 0;

  // kSkip and kAnswer. For kPhase, the call that ends it, and for kPair the follower's.
  CallMatch call;
  bool has_result = false;  // A kAnswer without one is made on a private object.
  std::int64_t result = 0;  // An error is a negated errno.

  // kSubstitute and kPolicy.
  StreamMatch stream;
  Pattern leaders;
  Pattern followers;
  Policy policy = Policy::kCompare;
  bool warns = true;  // If it lets a file be written differently.

  // kPhase: the call that begins it, or else it begins with the program. kPair: the leader's.
  CallMatch from;
};

// The rules can be replaced while followers read them, so there is room for two sets.
struct Rules {
  struct Set {
    std::uint32_t count = 0;
    std::array<Rule, kMaxRules> storage;
  };

  Set& set_of(std::uint32_t which) { return sets[which % sets.size()]; }

  std::atomic<std::uint32_t> generation = 0;  // How often they have been set.
  std::array<Set, 2> sets;
};

}  // namespace protocol
