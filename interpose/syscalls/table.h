// The one description of each system call. Copying, comparing, printing and the page of supported
// calls all come from it. The rows are in rows.h and operation_rows.h.
//
// Rows hold no pointers, so that the monitor has nothing to relocate at each execve.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "interpose/syscalls/facts.h"

namespace interpose::syscalls {

using Arguments = std::array<std::uint64_t, 6>;

enum class Kind : std::uint8_t {
  kUnused,  // Never looked at: it may hold anything.

  // The value in the register is what counts.
  kInt,         // The low 32 bits.
  kLong,        // All 64.
  kDescriptor,  // An int.
  kPid,         // An int: a process or thread, or negated a group.
  kAddress,     // A place in the caller's memory, not compared. A `size` is for the tracer.
  kCreateMode,  // Counts only if the open flags in `link` create a file.
  kLength,      // Of outgoing data. Compared after that data, which says more about a difference.

  // The kernel reads the memory that it points to.
  kPath,
  kString,
  kStringArray,
  kIn,            // `size` bytes, times argument `link` if there is one.
  kStruct,        // The meaningful fields of Layout `size`.
  kSockaddr,      // Of the length in `link`.
  kData,          // Outgoing bytes, `link` of them.
  kDataVector,    // Outgoing bytes in `link` iovecs.
  kMessageIn,     // A msghdr to send.
  kMessagesIn,    // `link` mmsghdrs to send.
  kQueueMessage,  // A System V message: a type and `link` bytes.

  // The kernel writes it.
  kOut,              // `size` bytes, times argument `link` if there is one.
  kOutResult,        // `size` bytes times the result, at most `link` times.
  kOutInterrupted,   // `size` bytes, only if a signal cut the call short.
  kOutSized,         // As long as the socklen_t that `link` points to says.
  kOutVector,        // The result's number of bytes, over `link` iovecs.
  kOutPages,         // A byte for each page of the length in `link`.
  kOutQueueMessage,  // A type and the result's number of bytes.
  kOutSiginfo,
  kOutEpollEvents,
  kMessageOut,   // A msghdr to receive into.
  kMessagesOut,  // `link` mmsghdrs to receive into.

  // Both.
  kInOut,        // `size` bytes.
  kInOutStruct,  // Layout `size`.
  kPollSet,      // `link` pollfds.
  kSelectSet,    // An fd_set of `link` bits.
};

inline constexpr std::uint8_t kNoLink = 7;

// What a value or a structure stands for, for those who print it. See meanings.h.
enum class Meaning : std::uint8_t;

struct Argument {
  Kind kind = Kind::kUnused;
  std::uint8_t link = kNoLink;  // The index of the argument that this one depends on.
  std::uint16_t size = 0;
  Meaning meaning{};
  Purpose purpose = Purpose::kNone;
  bool may_differ = false;  // Another build of the program may pass another value.

  constexpr bool is(Kind wanted) const { return kind == wanted; }
  constexpr bool is(Meaning wanted) const { return meaning == wanted; }
  constexpr bool is(Purpose wanted) const { return purpose == wanted; }
};

enum class Where : std::uint8_t {
  kRefused,  // Fails in every variant with `error`.
  kLeader,   // Runs once. Followers get the result and the output.
  kEach,     // Changes only the caller, so a follower runs it too if it worked in the leader.
  kSpecial,  // Has a handler.
};

enum class Family : std::uint8_t {
  kFile,
  kDescriptor,
  kNetwork,
  kProcess,
  kMemory,
  kSignal,
  kIpc,
  kClock,
  kCredentials,
  kDevice,
  kSystem,
};

using Traits = std::uint16_t;
// Returns at once, or must not be overtaken by another thread's call.
inline constexpr Traits kQuick = 1 << 0;
// Exists in order to wait.
inline constexpr Traits kWaits = 1 << 1;
// Sends data out, or changes files, other processes, privileges or executable memory.
inline constexpr Traits kSensitive = 1 << 2;
inline constexpr Traits kReturnsDescriptor = 1 << 3;
// Changes the contents of the file behind its first argument.
inline constexpr Traits kWritesFile = 1 << 4;
// One argument selects an Operation, which has the real description.
inline constexpr Traits kMultiplexed = 1 << 5;

// Programs make it all the time, so the monitor has a copy of its pipeline compiled for this row.
inline constexpr Traits kFrequent = 1 << 6;
inline constexpr Traits kCannotFail = 1 << 7;
// Sets something that another process can notice, such as a lock or its priority. That is sensitive
// too, but making the call twice is the same as making it once.
inline constexpr Traits kSets = 1 << 8;
// Changes the caller's credentials, sandbox, session, namespaces or program.
inline constexpr Traits kChangesContext = 1 << 9;
// Adds, removes or changes mappings, so the kernel has to see them as the program has made them.
inline constexpr Traits kChangesMappings = 1 << 10;
// What it makes could exist in one follower alone, without any effect on the world.
inline constexpr Traits kMayBePrivate = 1 << 11;
// The vDSO offers it, so natively it need not enter the kernel.
inline constexpr Traits kInVdso = 1 << 12;
// A confined follower of another build may make it for itself, to load itself, to look around or to
// use its private objects. With the descriptors that it has, that has no effect on the world.
inline constexpr Traits kHarmless = 1 << 13;
// It is refused, but libc only tries it in passing, so that is not worth telling the user.
inline constexpr Traits kQuiet = 1 << 14;
// It was refused when recordings of format 1 were made.
inline constexpr Traits kAddedLater = 1 << 15;

// What a call leaves in the calling process, which a promotion has to account for. What it leaves
// in a file, a socket or an open file description does not count, since those pass to the new
// leader.
enum class Leaves : std::uint8_t {
  kUndeclared,
  kNothing,
  kSameInAll,  // Every variant has it already.

  // Each of these has a restorer in variants/failover/ that needs no look at the call.
  kDescriptors,
  kLocks,
  kFolder,  // Or the umask.
  kLimits,
  kPendingSignals,
  kChildren,
  kMappings,
  kFilters,

  // Every variant notes these as the call is made. See variants/failover/tracking.h.
  kRepeated,  // A follower that may come to lead makes the call too.
  kTimers,
  kCpuTime,
  kGroups,
  kAffinity,
  kDeathSignal,
  kSemaphoreUndo,
  kNotifications,
  kRoot,
  kNamespaces,

  // These bar a promotion.
  kLandlockDomain,
  kTerminal,
};

// Why a call is refused.
enum class Reason : std::uint8_t {
  kNone,
  kObsolete,
  kSharedWithKernel,
  kReachesIntoProcess,
  kBindsMonitor,
  kOpaqueArguments,
  kChangesMachine,
  kUnknown,
};

// The indexes of some arguments, to loop over.
struct ArgumentSet {
  std::uint8_t bits = 0;

  constexpr bool contains(std::size_t index) const { return (bits >> index & 1) != 0; }
  constexpr ArgumentSet begin() const { return *this; }
  constexpr ArgumentSet end() const { return {}; }
  constexpr int operator*() const { return std::countr_zero(bits); }
  constexpr void operator++() { bits &= bits - 1; }
  constexpr bool operator==(const ArgumentSet&) const = default;
};

struct Description {
  constexpr Description() = default;
  constexpr Description(Where place, Traits all_traits = 0, Reason why = Reason::kNone,
                        std::uint8_t errno_value = 0, const std::array<Argument, 6>& all = {})
      : where(place), traits(all_traits), reason(why), error(errno_value), arguments(all) {}

  Where where = Where::kRefused;
  Traits traits = 0;
  Reason reason = Reason::kNone;
  std::uint8_t error = 0;
  std::array<Argument, 6> arguments{};
  Meaning result{};
  Leaves leaves = Leaves::kUndeclared;
  Action action = Action::kOther;
  CallClass call_class =
      CallClass::kStrict;  // Its arguments may make it stricter: see questions.h.
  Returns returns = Returns::kNoId;
  FallbackError fallback;

  // These follow from `arguments`. They let a call skip the arguments that a step has no use for.
  ArgumentSet used = those_of(Kind::kInt, Kind::kSelectSet);
  ArgumentSet descriptors = those_of(Kind::kDescriptor, Kind::kDescriptor);
  ArgumentSet pids = those_of(Kind::kPid, Kind::kPid);
  ArgumentSet paths = those_of(Kind::kPath, Kind::kPath);
  ArgumentSet in_memory = those_of(Kind::kLength, Kind::kSelectSet);
  ArgumentSet after_call = those_of(Kind::kData, Kind::kSelectSet);

  Handler handler;

  constexpr ArgumentSet those_of(Kind first, Kind last) const {
    ArgumentSet set;
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      if (arguments[i].kind >= first && arguments[i].kind <= last) set.bits |= 1U << i;
    }
    return set;
  }
  constexpr bool has(Traits trait) const { return (traits & trait) != 0; }
  constexpr bool is_sensitive() const { return has(kSensitive | kSets); }
  constexpr bool does(auto... any_of) const { return ((action == any_of) || ...); }
  constexpr bool opens_path() const { return has(kReturnsDescriptor) && paths.bits != 0; }

  // The first argument with this Kind, Meaning or Purpose.
  template <typename Label>
  constexpr std::optional<int> index_of(Label label) const {
    for (int i = 0; const Argument& argument : arguments) {
      if (argument.is(label)) return i;
      ++i;
    }
    return std::nullopt;
  }

  // The value of that argument as an int, or 0 if the call has none.
  constexpr int value_of(auto label, const Arguments& values) const {
    const std::optional<int> index = index_of(label);
    return index ? static_cast<int>(values[*index]) : 0;
  }
  // An argument that gives a size or a count, without the junk above an int.
  constexpr std::uint64_t amount(const Arguments& values, std::size_t index) const {
    const Kind kind = arguments[index].kind;
    const bool wide = kind == Kind::kLong || kind == Kind::kLength;
    return wide ? values[index] : static_cast<std::uint32_t>(values[index]);
  }
  // How many items a buffer has.
  constexpr std::uint64_t amount_for(const Arguments& values, Argument buffer) const {
    return buffer.link != kNoLink ? amount(values, buffer.link) : 1;
  }
};

struct Syscall {
  std::uint16_t number = 0;
  Family family = Family::kSystem;
  char name[25] = {};
  Description description;
};

// One request of ioctl, fcntl, prctl and the like.
struct Operation {
  std::uint16_t number = 0;
  std::uint32_t selector = 0;
  char name[34] = {};
  Description description;
};

// Stands for each operation of a call that has no row of its own.
inline constexpr std::uint32_t kOtherOperations = UINT32_MAX;

std::span<const Syscall> all_syscalls();
std::span<const Operation> all_operations();

// A number without a row gets a nameless one that refuses it.
const Syscall& find_syscall(std::uint32_t number);
// Null if there is none. Letter case does not matter.
const Syscall* find_syscall_named(std::string_view name);
std::uint32_t selector_of(std::uint32_t number, const Arguments& arguments);
const Operation& find_operation(std::uint32_t number, std::uint32_t selector);
inline const Operation& find_operation(std::uint32_t number, const Arguments& arguments) {
  return find_operation(number, selector_of(number, arguments));
}

// For the replay of a recording that was made without them: takes the rows with kAddedLater out.
inline constinit bool lacks_later_rows = false;
const Description& earlier_row(std::uint32_t number);

inline const Description& describe(std::uint32_t number, const Arguments& arguments) {
  const Description& description = find_syscall(number).description;
  const Description& row =
      description.has(kMultiplexed) ? find_operation(number, arguments).description : description;
  if ((row.has(kAddedLater) || description.has(kAddedLater)) && lacks_later_rows) [[unlikely]]
    return earlier_row(number);
  return row;
}

}  // namespace interpose::syscalls
