// What monitors tell the coordinator. Each variant has a SOCK_SEQPACKET socket for that, which its
// processes share. Nothing comes back on it. A request for descriptors brings a socket for the
// answer, and then the sender's file of rings, which proves which process it is.
#pragma once

#include <sys/types.h>

#include <array>
#include <cstdint>

#include "variants/protocol/arena.h"
#include "variants/protocol/handover.h"
#include "variants/protocol/record.h"

namespace protocol {

enum class Topic : std::uint32_t {
  // A process exists. Both it and its parent say so, since either may be killed first. In the
  // leader the new process waits for an answer in its slot. A parent in another pid namespace
  // attaches a pidfd.
  kStarted,
  // The attached file has been mapped, and is not a KnownFile. The leader waits for an answer.
  kOffer,
  // The same for one with code that cannot be a KnownFile, in a recorded run.
  kCode,
  // The arena's files, one to a message, and if the index is 1 the sender's file of rings. They are
  // for writing as far as the variant's role allows.
  kFetchArena,
  // The file of rings for the process in the slot. The leader's parent asks, which makes the file,
  // and then each follower's child.
  kFetchRings,
  // For a follower.
  kFetchFile,
  kFetchMirror,
  // The file that the sender's build has for the path in the text, opened with O_PATH. The index is
  // a FileUse. There is no answer if the path is to mean what it does for others.
  kFetchOwnFile,
  // For a successor: a mirrored file, the leader's process with its folder and executable, and the
  // descriptors of that.
  kFetchSource,
  kFetchProcessState,
  kFetchDescriptorBatch,
  kFetchPendingItems,
  // For a follower that may come to lead: the root and the working directory of the leader's
  // thread,
  // and then each of its namespaces that the follower is not in, one to a message.
  kFetchContext,
  kFetchPrivateCopy,  // Of the path in the text. Its position is 1 if it has yet to be filled.
  // The leader wants the file with the security label of the task whose tid is the index.
  kFetchLabel,
  // Where the attached file next has data, from the offset on. The leader waits for an answer.
  kFindData,
  // The leader is about to write to the file whose inode is the offset, and waits for an answer.
  kUnguard,

  kPendingItem,
  kAlias,            // The successor has made a zombie.
  kSource,           // The attached file is the one behind a mirror.
  kKeeper,           // The process has a new keeper, whose pid is the index.
  kDescriptorBatch,  // From a keeper. The last one is empty, and has the ProcessSettings. Its index
                     // is 1 if the keeper could not look for locks.
  kWarning,          // A follower would have written the file in the text differently.
  kNotice,
  kLayout,           // Of the attached executable. The index is 1 for the code layout.
  kInjected,         // The sender waits for an answer to each of these four.
  kFlow,             // With Evidence, unless the policy is being learned.
  kIdentify,         // The attached file's build. The index is 1 for an executable.
  kFindFunction,     // The one in the text, in the attached file.
  kFetchFlowTable,   // For the build in the index.
  kFetchPluginHost,  // Its executable, and a file of its arguments and environment.
  kPaused,           // For a debugger. The text is the path of the executable.
  kCannotRun,        // The first execve has failed.
  kFailure,          // The monitor cannot go on.
  // For a snapshot. The answer is the file for the process's image, and a pipe that is kept open
  // until that is written.
  kFetchImage,
  // Whether the sender is the first to have some shared pages, and so has to capture them. The
  // offset is the key of the memory, the index the first page and the generation their count.
  kClaimPages,
  // For a follower that is being seeded: the plan; the process's image and its file of rings; and
  // the file for the shared memory whose key is the offset.
  kFetchPlan,
  kFetchSeed,
  kFetchSharedMemory,
  kSeeded,         // The process is whole, and waits until all are.
  kMissedPointer,  // It has followed one of the leader's, whose RareForms are the index.
  // These three have a file of Evidence attached. The first is from a leader that is being held, or
  // from a follower that has made no call for long, with its count of calls as the index.
  kEvidence,
  kDivergence,
  kSurvived,  // The divergence is that the leader crashes here.
  // A sample of the difference in the slot of the DifferenceTable that the index names. It has the
  // file of a SamplePlace attached, and the first also has Evidence.
  kDifference,
  // These three are for triage, and have Evidence attached.
  kCrash,  // The index is a CrashStep, and `divergence.follower` is the fault or the call.
  kInspected,
  // The Evidence is as of the store, and the index counts entries to the monitor up to then. For
  // the
  // offset see Watchpoint.
  kWatchpoint,
};

enum class CrashStep : std::uint32_t {
  kHandled,  // A handler of the program's gets the signal.
  kFatal,
  kExit,  // The process exits, and that handler has not returned.
};

enum class Notice : std::uint32_t {
  kNone,
  k32BitProgram,
  kSetIdProgram,
  kUnreadableProgram,
  kForeignCall,
  kGsBase,
  kFixedAddress,
  kCommonAddresses,
  kUnconfined,
  kFileCapabilities,
  kNotDumpable,      // The program keeps other processes of its user out of its memory.
  kIsolationLapsed,  // The text says why.
};

enum class DivergenceKind : std::uint32_t {
  kCall,
  kArguments,
  kData,
  kCrash,
  kExit,
  kStall,
  kUnsupported,
  kFlow,
  kHang,
};

struct Excerpt {
  std::uint32_t size;
  std::array<std::uint8_t, 128> bytes;
};

using Name = std::array<char, 128>;  // Ends in a NUL.

struct PastCall {
  std::uint64_t number;
  std::int64_t result;
  std::uint64_t first_argument;
};

inline constexpr std::size_t kHistoryLength = 16;

// Which side has made a call that the other has not.
enum class Extra : std::uint8_t { kUnknown, kLeaders, kFollowers };

struct Divergence {
  DivergenceKind kind;
  std::int32_t argument;  // The index of the one that differs, or -1.
  Entry leader;
  Entry follower;
  std::uint64_t site;  // The follower's instruction pointer.

  // If memory differs: where, and the bytes around that place from `excerpt_offset` on.
  bool has_excerpts;
  std::uint64_t first_difference;
  std::uint64_t excerpt_offset;
  Excerpt leader_bytes;
  Excerpt follower_bytes;
  std::uint64_t follower_address;  // Of the first byte that differs, if that is known.

  // The follower is of another build, so rules apply. Then it also gives the first path among each
  // call's arguments, and what the descriptor of the data is, as a StreamMatch would name it.
  bool follows_rules;
  bool roles_swapped;  // The leader is not the first build any more.
  Extra extra;
  Name leader_path;
  Name follower_path;
  Name stream_name;
  bool stream_is_peer;
  bool is_plaintext;   // The data is as it has entered a library that encrypts it.
  bool is_in_mapping;  // The stream is a mapped file, to which only a policy applies.
  bool leader_was_held;
  bool after_inexact_preemption;
  std::uint32_t history_size;
  std::array<PastCall, kHistoryLength> history;  // Oldest first.
};

struct Message {
  Topic topic;
  std::uint32_t variant = 0;
  std::uint32_t slot = 0;
  pid_t real_pid = 0;             // Of the sender, or with kStarted of the new process.
  bool from_parent = false;       // kStarted
  std::uint32_t index = 0;        // Of what is fetched.
  std::uint32_t generation = 0;   // Of the slot with kStarted, and of the mirror with kFetchMirror.
  Notice notice = Notice::kNone;  // kNotice, kCannotRun
  int error = 0;                  // kCannotRun
  std::uint64_t offset = 0;       // kFindData
  std::array<char, 1024> text{};  // A path, or the reason for a failure.
  Divergence divergence{};
  SamplePlace sample{};
  std::array<PassedDescriptor, kDescriptorsPerBatch> batch{};  // One for each attached descriptor.
  ProcessSettings process_settings{};
  PendingItem pending_item{};
  Alias alias{};
  struct {
    std::uint64_t site;   // Or 0 if the thread is about to fault.
    std::uint64_t latch;  // An int, which the debugger sets to let the thread go on to the site.
    FileIdentity executable;
  } pause{};
  struct {
    std::uint32_t rule;
    std::uint32_t call;
    std::uint64_t occurrence;
  } injection{};
  FlowStep flow{};
};

}  // namespace protocol
