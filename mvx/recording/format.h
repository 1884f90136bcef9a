// The framing of a recording, which docs/recording.md describes. All of it is fixed for a format
// version. What the frames hold also depends on the behaviours that the prelude names.
#pragma once

#include <array>

#include "mvx/base/text.h"

namespace mvx::recording {

inline constexpr std::uint32_t kVersion = 2;
inline constexpr std::uint32_t kOldestVersion = 1;

struct FileHeader {
  std::array<char, 8> magic{'M', 'V', 'X', 'R', 'E', 'C', '\r', '\n'};
  std::uint32_t version = kVersion;
};

// A zstd frame of `size` bytes follows, which holds whole entries.
struct BlockHeader {
  std::uint32_t size;
  std::uint32_t checksum;
};

// A block is written once it has this much, and no entry's body is larger.
inline constexpr std::size_t kBlockSize = std::size_t{256} << 10;
inline constexpr std::size_t kMaxBlockSize = 3 * kBlockSize;

// CRC-32, started from the block's number so that none can go missing unnoticed.
std::uint32_t checksum_of(std::uint32_t block_number, std::string_view compressed);

// entries.h has the types that this header does not.
enum class Kind : std::uint16_t {
  // The prelude.
  kArgument = 1,
  kVariable,
  kPath,
  kFolder,
  kSettings,  // Settings. It comes last.

  // The subject of these three is a slot.
  kOpen,    // Opening.
  kFrames,  // The next bytes of its ring.
  kClose,   // A uint32_t, which is 1 if the thread could not be made.

  kPiece,     // The next bytes of a file, which the next entry of the three kinds below is about.
  kFile,      // protocol::KnownFile. The subject is its index.
  kSymbols,   // protocol::FileIdentity, of a file with code that was made during the run.
  kEvidence,  // The leader's progress in the slot that is the subject, as a uint64_t.

  kRound,  // Round.
  kEnd,    // End.

  // In the prelude, from version 2: one of protocol::kBehaviourNames.
  kBehaviour,

  kHandover,  // Handover. Every ring has been recorded up to where its thread has parked.

  // Other ways to store kFrames and kPiece, which only Writer and Reader know of. The body of the
  // first two also goes into the KeptBytes, and that of the last two is a Repeat.
  kKeptFrames,
  kKeptPiece,
  kRepeatedFrames,
  kRepeatedPiece,

  // A checkpoint comes right after the prelude, with the files that are known by then. The pieces
  // before each of the first two are its contents.
  kImage,       // The subject is the slot of the process.
  kMirror,      // Its generation, as a uint32_t. The subject is its index.
  kCheckpoint,  // Checkpoint, in pieces, since it may be long. It comes last.
};

struct EntryHeader {
  Kind kind;
  std::uint16_t subject;
  std::uint32_t size;
};

// The bodies of the frequent entries are little-endian numbers. A later mvx may append more.
struct Opening {
  std::uint32_t generation;
  std::uint32_t ring_size;
};

// The end of one look at all rings. What was read in it seldom depends on anything after the next.
struct Round {
  // The leader's totals.
  std::uint64_t calls;
  std::uint64_t ticks;
};

// Stands for a part of the KeptBytes, of at most kBlockSize.
struct Repeat {
  std::uint32_t offset;
  std::uint32_t size;
};

// Each body that is kept starts at a multiple of this.
inline constexpr std::size_t kKeptAlignment = 8;

static_assert(sizeof(Opening) == 8 && sizeof(Repeat) == 8 && sizeof(Round) == 16);

}  // namespace mvx::recording
