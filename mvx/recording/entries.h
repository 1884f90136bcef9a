// What a recording's entries say, and how that is stored.
//
// The rare entries are JSON objects. entries.cc spells out each key and each name of a value, so
// changing a struct cannot change the file. The frequent entries are plain numbers, and format.h
// has those.
#pragma once

#include <optional>
#include <string>

#include "variants/protocol/arena.h"

namespace mvx::recording {

// What the program inherited, and the settings of the run that its frames depend on.
struct Settings {
  std::uint64_t blocked_signals = 0;
  std::uint64_t ignored_signals = 0;
  std::uint64_t stack_limit = 0;
  std::array<std::uint64_t, protocol::kMaxVariants> windows{};
  std::array<struct stat, 3> standard_streams{};
  bool failover = false;
  protocol::Lockstep lockstep = protocol::Lockstep::kOff;
  bool relaxed = false;
  bool rewrite = false;
  bool trap_cpuid = false;
  bool layouts_differ = false;
  bool has_code_layout = false;
  std::uint64_t common_window = 0;
};

struct End {
  enum class Cause { kExit, kSizeLimit, kWriteError, kPromotion };

  Cause cause;
  int status;  // With kExit, as from wait.
};

// T is Settings, End, protocol::KnownFile or protocol::FileIdentity.
template <typename T>
std::string encode(T value);

// Returns nothing if `body` is malformed or has a value that does not fit. An unknown key is
// ignored, and a missing one leaves its field at zero.
template <typename T>
std::optional<T> decode(std::string_view body);

}  // namespace mvx::recording
