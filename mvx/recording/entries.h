// What a recording's entries say, and how that is stored.
//
// The rare entries are JSON objects. entries.cc spells out each key and each name of a value, so
// changing a struct cannot change the file. The frequent entries are plain numbers, and format.h
// has those.
#pragma once

#include <optional>
#include <string>
#include <vector>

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
  bool has_checkpoint = false;  // The recording starts there, and not with the program.
};

// What the coordinator adds to the images of a snapshot.
struct Checkpoint {
  struct Process {
    std::uint32_t slot = 0;
    std::uint32_t parent = 0;  // As in protocol::PlannedProcess.
    std::uint64_t stack_limit = 0;
  };
  struct Thread {
    std::uint32_t slot = 0;
    std::uint32_t generation = 0;
    std::uint32_t ring_size = 0;
    std::uint64_t position = 0;
    std::uint64_t progress = 0;
    // A process keeps the slot of a first thread that has ended, perhaps with its ring closed.
    bool has_ended = false;
    bool is_closed = false;
  };

  std::vector<Process> processes{};
  std::vector<Thread> threads{};
  std::uint64_t ticket = 0;  // The next of the shared turn.
  std::uint32_t shared_anonymous_count = 0;
  std::uint64_t pipe_count = 0;
  std::uint8_t pointer_forms = 0;
  bool is_first_build = false;
};

// Another variant leads from here on.
struct Handover {
  std::uint64_t window = 0;
  bool is_first_build = false;
  // It has followed as another build does, so a copy of the old leader is no copy of it.
  bool is_other_build = false;
  bool after_crash = false;
  // For each process, the slot of the thread whose first record says what the process has changed.
  std::vector<std::uint32_t> representatives{};
};

inline bool is_window(std::uint64_t start) {
  return start % protocol::kWindowSize == 0 && start >> 47 == 0;
}

struct End {
  // The last is in recordings without Behaviour::kHandovers only.
  enum class Cause { kExit, kSizeLimit, kWriteError, kReport, kPromotion };

  Cause cause;
  int status;  // With kExit, as from wait.
};

// T is Settings, Checkpoint, Handover, End, protocol::KnownFile or protocol::FileIdentity.
template <typename T>
std::string encode(T value);

// Returns nothing if `body` is malformed or has a value that does not fit. An unknown key is
// ignored, and a missing one leaves its field at zero.
template <typename T>
std::optional<T> decode(std::string_view body);

}  // namespace mvx::recording
