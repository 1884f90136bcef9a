// What a follower maps in place of the file that the leader mapped. It lags, so by then the file
// may be gone or changed, and it cannot simply open it.
#pragma once

#include "variants/engine/call.h"
#include "variants/memory/mirrors.h"

namespace variants {

struct Backing {
  enum class Kind : std::uint8_t {
    kAnonymous,
    kInstalled,  // The very file, from the coordinator: one that is not expected to change.
    kSnapshot,   // A copy of the mapped part, as it was.
    kMirror,     // See mirrors.h.
  };
  static constexpr std::uint32_t kUnknownFile = UINT32_MAX;

  Kind kind = Kind::kAnonymous;
  // It is shared memory rather than a file: it has no name, or one in /dev/shm.
  bool is_memory = false;
  std::uint32_t known_file = kUnknownFile;
  MirrorUse mirror;
  protocol::FileIdentity identity;
  std::uint64_t file_size = 0;

  std::uint16_t tag(bool shared) const;
  // For interpose::Attributes.
  std::uint16_t contents() const {
    if (kind != Kind::kInstalled) return interpose::Attributes::kFile;
    return interpose::Attributes::kFirstKnownFile + known_file;
  }
};

// Shared anonymous memory has a random key, which only the processes that have inherited it know.
// A snapshot goes by that.
std::uint64_t& key_of_shared_memory(std::uint16_t tag);

// The index of a file among the run's known files, or kUnknownFile.
std::uint32_t look_up_file(Replica& replica, int descriptor);

// For the leader, before an mmap of a file, without the lock. Returns 0 or an error to fail with.
long choose_backing(Call& call, Backing& backing);
// The same for a System V segment, under the shared turn. An empty one has nothing but zeroes.
long choose_mirror(Backing& backing, bool is_empty);

// For the leader, before it shares the Backing. The coordinator gives a follower's process no file
// that the leader's has not had.
void let_followers_fetch(const Replica& replica, const Backing& backing);

// For the leader, once it has mapped a mirrored file.
void announce_mirror(Replica& replica, const Backing& backing, int descriptor);

// For the leader, once it has mapped `part` of the file.
void send_backing(Call& call, const Backing& backing, int descriptor, Range part);

// For a follower: a descriptor to map, or -1 for anonymous memory. It is good until the next one.
int receive_backing(Call& call, const Backing& backing);
void forget_last_file();
// The same for a known file that is installed.
int installed_file(const Replica& replica, std::uint32_t known_file);

}  // namespace variants
