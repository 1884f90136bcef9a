// What the coordinator finds out about a file with code, so that the monitor need not parse it.
#pragma once

#include <array>

namespace protocol {

struct FileIdentity {
  std::uint64_t device = 0;
  std::uint64_t inode = 0;

  bool operator==(const FileIdentity&) const = default;
};

// A place in a function where something that depends on an address has to be made the same in all
// variants.
struct Detour {
  enum class Kind : std::uint8_t {
    kOutput,      // When the function returns, followers take the buffer from the leader.
    kSeed,        // When it is called, they do.
    kStaleInput,  // When it is called, they compare the buffer, and take over stale pointers in it.
    kInTurn,      // Under --order relaxed, it runs under the turn, as does one of the first kind.
    kSeedInEax,   // At this instruction they take eax.
    kResult,      // When the function returns, they take its result.
    kCounted,     // It takes a lock. The turn may pass at a call of it, which any build can count.
               // It encrypts the buffer and sends it, and returns how many bytes it has taken. Its
               // first argument stands for the connection.
    kPlaintext,
    kPlaintextWithCount,  // The same, but it stores that number through the argument after the
                          // size.
    kEndOfPlaintext,      // Its first argument stands for a connection that sends no more.
    kString,  // At this instruction, followers take the string that an argument points to.
    // The next four concern a copy that fills its heap. The function returns a block of the size
    // given.
    kAllocates,
    kAllocatesCleared,  // The same, but the size is the product of two arguments.
    kReallocates,       // The same, in place of the block in its buffer argument.
    kFrees,
    // In every variant, the function returns 0 at once.
    kSkipped,
  };

  bool is_for_heap() const { return kind >= Kind::kAllocates && kind <= Kind::kFrees; }

  std::uint64_t file_offset = 0;
  Kind kind = Kind::kOutput;
  std::uint8_t buffer_argument = 0;
  std::uint8_t size_argument = 0;
  // Whole instructions, at least a jump's worth, make way. `moved` would do the same in their
  // place, and may have one operand relative to rip, whose displacement is at that offset.
  std::uint8_t replaced_size = 0;
  std::uint8_t displacement_at = 0;
  std::uint8_t moved_size = 0;
  std::array<std::uint8_t, 26> moved{};
};

// The RDTSC, RDTSCP, CPUID and LSL instructions in a file's code, by their offsets in the file.
struct InstructionSites {
  std::uint64_t searched_start = 0;
  std::uint64_t searched_end = 0;
  // There may be such instructions besides those listed.
  bool has_other_counter = false;
  bool has_other_cpuid = false;
  std::uint32_t count = 0;
  std::array<std::uint32_t, 64> offsets{};
};

// What the coordinator has found out about a file that the leader mapped.
struct KnownFile {
  FileIdentity identity;
  std::int64_t changed_at = 0;  // ctime in nanoseconds.
  // It is not expected to change, and the coordinator has a descriptor for followers.
  bool installed = false;
  bool needs_common_addresses = false;
  bool needs_code_layout = false;
  bool needs_common_image = false;  // Only the leader acts on it, so it is not recorded.
  std::uint32_t detour_count = 0;
  std::array<Detour, 80> detours;
  InstructionSites sites;
};

// A function that a plugin wants detoured.
struct FoundFunction {
  Detour detour;
  std::uint64_t index;  // Among the names that the plugins have given.
};

}  // namespace protocol
