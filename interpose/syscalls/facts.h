// What a row of the table can say about its call besides the arguments. Code outside this folder
// asks for these facts, and never for a call's number.
#pragma once

#include <array>
#include <cstdint>

namespace interpose::syscalls {

// What the call does, where some feature has to know. Calls that differ only in their spelling,
// such as dup2 and dup3, have the same action.
enum class Action : std::uint8_t {
  kOther,

  // On descriptors and paths.
  kRead,    // Takes data out of a file or a socket, so the same data cannot be read again.
  kReadAt,  // Reads at a position that it is given.
  kWrite,
  kOpen,  // Has a path, and then flags as an int.
  kClose,
  kCloseRange,
  kDuplicate,
  kDuplicateOnto,
  kSetDescriptorFlags,
  kControl,  // Any other request of fcntl.
  kLockFile,
  kQueryTerminal,
  kSeek,
  kStat,
  kReadLink,
  kListFolder,
  kMakeFolder,
  kChangeFolder,
  kSync,
  kAllocate,
  kSendFile,
  kSplice,
  kCopyRange,
  kMakePair,  // Of connected descriptors.
  kMakeSocket,
  kBind,  // Or listen.
  kAccept,
  kConnect,
  kWatch,  // Changes an epoll set.
  kAwaitEvents,

  // On memory.
  kMap,
  kRemap,
  kProtect,
  kAdvise,
  kLockMemory,
  kUnlockMemory,
  kFutex,

  // On threads and processes.
  kClone,
  kExec,
  kExitThread,
  kExitProcess,
  kWaitForChild,
  kKill,
  kSigreturn,
  kYield,
  kSetLimit,
  kSetPersonality,
  kTakeDescriptor,  // Of another process.

  // On privileges.
  kSetUser,
  kSetCapabilities,
  kSetDumpable,
  kSeccomp,
  kLandlock,

  // On clocks and timers.
  kReadClock,
  kSetCounterMode,
  kSetIntervalTimer,
  kCreateTimer,
  kSetTimer,
  kDeleteTimer,

  kGetRandom,
};

// How closely two different builds of a program have to agree on the call, from least to most.
enum class CallClass : std::uint8_t {
  kOwn,     // Each build manages its own memory, libraries and handlers. These are never compared.
  kHint,    // The same, but a follower need not even make the call.
  kClock,   // Either build may make more of these. Where both do, they get the leader's result.
  kProbe,   // The same for calls that only look: ids, randomness, stat, opening a file to read it.
  kWake,    // The same for a futex wake.
  kSleep,   // The same for a futex wait or a sleep, though the leader's takes time.
  kRead,    // The builds have to read the same bytes, but may cut them differently.
  kWrite,   // The same for the bytes that they write.
  kStrict,  // Both builds make the call, in the same order.
};

// Which id the call returns. A promoted leader has to translate it.
enum class Returns : std::uint8_t {
  kNoId,
  kAnyPid,
  kOwnPid,
  kOwnTid,
  kParentPid,
  kGroupId,
  kSessionId,
};

// What an argument is for, where its Kind and its Meaning do not tell.
enum class Purpose : std::uint8_t {
  kNone,
  // How long the call may block, from its start: milliseconds in an int, or else a structure.
  kTimeout,
  kPosition,  // In a file.
  kTarget,    // The descriptor into which the kernel moves data.
  kThreadId,  // A pid argument that names a thread.
  kGroupId,   // A pid argument that names a process group.
  kTimerId,
  kPriorityTarget,    // Says whether the next argument is a process, a group or a user.
  kIoPriorityTarget,  // The same in the numbering of ioprio_set.
  kOldEntries,        // Folder entries that have their type after the name.
  kOwner,             // Memory whose last int is the pid that gets SIGIO.
  kLockOwner,         // A struct flock in which the kernel names a process.
  kPeerCredentials,   // A struct ucred.
};

// The error that makes programs fall back on read and write, for a call that moves data inside the
// kernel. mvx gives it where followers have to see that data.
struct FallbackError {
  std::uint8_t value = 0;
};

// The name of the function that carries out a special call. See variants/engine/handler.h.
struct Handler {
  constexpr Handler() = default;
  consteval Handler(const char* text) {
    for (std::size_t i = 0; text[i] != '\0'; ++i) {
      name.at(i) = text[i];
      hash = hash * 31 + text[i];
    }
  }

  constexpr bool operator==(const Handler&) const = default;

  std::uint32_t hash = 0;  // To switch on.
  std::array<char, 24> name{};
};

}  // namespace interpose::syscalls
