// How a follower is made from a running leader.
//
// The coordinator gathers the leader's threads, each at the end of a record. Each process then
// captures its **image**, and goes on. The images and a **plan** of the processes are a
// **snapshot**. A new variant makes those processes, restores the images at its own addresses, and
// reads the rings from where the threads had stopped.
#pragma once

#include <sys/resource.h>
#include <sys/types.h>

#include <array>
#include <atomic>
#include <cstdint>

namespace protocol {

struct Gathering {
  enum class Phase : std::uint32_t { kRunning, kGather, kCapture };
  static constexpr std::uint32_t kPhaseCount = 4;
  static constexpr Phase phase_of(std::uint32_t word) { return Phase{word % kPhaseCount}; }

  // The phase, above which the attempts are counted. Each thread copies it to its slot when it has
  // done its part.
  std::atomic<std::uint32_t> word;
  bool may_fork;  // No process of the program's would get to reap a helper.
  bool has_swap;  // A page that is not resident may still hold data.
};

// The forms of pointer that other data passes for easily, so that most are moved only once a
// follower has missed one. Bit n stands for those that lie n bytes past a multiple of 8, and bit 0
// for those with a tag.
using RareForms = std::uint8_t;
inline constexpr RareForms kTaggedPointers = 1;
inline constexpr RareForms kUsualForms = 1 << 4;  // As in an array of epoll_event.

// How a variant has come to be.
struct Descent {
  bool is_seeded;
  bool is_perturbed;        // See diversity.h.
  bool switches_at_exec;    // Each of its processes is a copy until it executes the program.
  RareForms pointer_forms;  // Those that are moved.
};

struct Credentials {
  bool are_own;                 // They are the coordinator's, so the rest is not filled in.
  std::array<uid_t, 4> users;   // The real, effective, saved and file system id.
  std::array<gid_t, 4> groups;  // Likewise.
  std::uint32_t extra_group_count;
  std::array<gid_t, 1024> extra_groups;
  std::uint64_t inheritable, permitted, effective, bounding, ambient;
};

// What the coordinator knows of one of the leader's processes, without having to believe it. A plan
// is an array of these, in which each parent comes before its children.
struct PlannedProcess {
  static constexpr std::uint32_t kOrphan = UINT32_MAX;

  std::uint32_t slot;
  std::uint32_t generation;
  std::uint32_t parent;  // Its slot.
  bool leads_session;
  bool leads_group;
  std::array<rlimit, RLIM_NLIMITS> limits;
  Credentials credentials;
};

// The start of an image. It is written last, so an image without it is not whole.
struct ImageHeader {
  std::uint64_t window;
  std::uint64_t state_offset;  // Pages that a fork does not freeze come before that.
};

}  // namespace protocol
