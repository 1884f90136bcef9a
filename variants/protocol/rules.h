// The expected differences between two builds, as followers find them in the arena.
// mvx/rules/rules_file.cc makes them from the user's file.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "variants/protocol/pattern.h"

namespace protocol {

inline constexpr std::size_t kMaxRules = 128;

struct CallMatch {
  struct Argument {
    enum class Kind : std::uint8_t { kAny, kNumber, kPath };

    Kind kind = Kind::kAny;
    std::int64_t number = 0;  // An int in the table is compared as one.
  };

  static constexpr std::uint32_t kNoCall = UINT32_MAX;

  // In the form that syscalls::canonical() gives.
  std::uint32_t number = kNoCall;
  std::array<Argument, 6> arguments{};
  std::array<Pattern, 2> paths{};  // For the first and the second argument of the kind kPath.
};

// Which descriptors a rule is about.
struct StreamMatch {
  enum class Kind : std::uint8_t { kAll, kPath, kPeer, kDescriptor };

  Kind kind = Kind::kAll;
  int descriptor = 0;
  Pattern name;  // A path as it was opened, or a peer as "10.0.0.1:80", "[::1]:80" or a path.
};

enum class Policy : std::uint8_t { kCompare, kIgnore, kPrivate };

struct Rule {
  enum class Kind : std::uint8_t { kSkip, kAnswer, kSubstitute, kPolicy, kPhase };

  Kind kind = Kind::kSkip;
  // Where its hits are counted. A rule in the file that has several patterns is several of these.
  std::uint8_t counter = 0;

  // kSkip and kAnswer. For kPhase, the call that ends it.
  CallMatch call;
  bool has_result = false;  // A kAnswer without one is made on a private object.
  std::int64_t result = 0;  // An error is a negated errno.

  // kSubstitute and kPolicy.
  StreamMatch stream;
  Pattern leaders;
  Pattern followers;
  Policy policy = Policy::kCompare;
  bool warns = true;  // If it lets a file be written differently.

  // kPhase: the call that begins it, or else it begins with the program.
  CallMatch from;
};

struct Rules {
  std::uint32_t count = 0;
  bool have_changed = false;  // A follower has brought them when it joined.
  std::array<Rule, kMaxRules> storage;

  std::span<const Rule> all() const { return std::span(storage).first(count); }
};

}  // namespace protocol
