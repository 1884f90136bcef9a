// What the arguments and results of system calls stand for. Only those who print a call look at it.
#pragma once

#include "interpose/syscalls/table.h"

namespace interpose::syscalls {

enum class Meaning : std::uint8_t {
  kPlain,  // The Kind says all there is.

  // Numbers.
  kDecimal,
  kUnsigned,
  kHex,
  kPointer,
  kFileMode,
  kSignalNumber,
  kOperationName,  // The value that selects the row in operations.cc.
  kIoctlRequest,
  kFutexOperation,
  kProtocol,      // Of the family in the first argument.
  kSocketOption,  // Of the level in the argument before.
  kCloneFlags,    // Stands for all the arguments of clone.

  // Named constants and flags.
  kAccessAtFlags,
  kAccessMode,
  kAddressFamily,
  kAdvice,
  kAtFlags,
  kCapability,
  kClockId,
  kDescriptorFlags,
  kDumpable,
  kEpollFlags,
  kEpollOperation,
  kEventFlags,
  kFileAdvice,
  kFutexBits,
  kIntervalTimer,
  kLockOperation,
  kMapFlags,
  kMaskChange,
  kMemfdFlags,
  kMessageFlags,
  kOpenFlags,
  kPipeFlags,
  kProtection,
  kRandomFlags,
  kRemapFlags,
  kRenameFlags,
  kResource,
  kShutdownMode,
  kSignalfdFlags,
  kSocketFlags,
  kSocketLevel,
  kSocketType,
  kStatxFlags,
  kStatxMask,
  kSyncFlags,
  kTimerFlags,
  kUsageOf,
  kWaitFlags,
  kWaitTarget,
  kWhence,

  // Memory of varying size.
  kAttributeName,
  kAttributeValue,
  kCpuSet,
  kDirectoryEntries,
  kEnvironment,
  kOptionValue,
  kPathName,
  kRandomBytes,

  // Structures.
  kCloneArguments,
  kDescriptorPair,
  kItimerspec,
  kItimerval,
  kOffset,
  kOldAction,
  kOldStack,
  kRlimit,
  kRusage,
  kSavedMask,  // The one that rt_sigreturn restores.
  kSigset,
  kStat,
  kStatfs,
  kStatx,
  kSysinfo,
  kTaskName,
  kTerminalModes,
  kTimespec,
  kTimeval,
  kUtsname,
  kWaitStatus,
  kWindowSize,
};

// As the kernel has it. 0 for what is not a structure.
constexpr std::uint16_t structure_size(Meaning meaning) {
  using enum Meaning;
  switch (meaning) {
    case kWaitStatus:
      return 4;
    case kDescriptorPair:
    case kOffset:
    case kSavedMask:
    case kSigset:
    case kWindowSize:
      return 8;
    case kRlimit:
    case kTaskName:
    case kTimespec:
    case kTimeval:
      return 16;
    case kOldStack:
      return 24;
    case kItimerspec:
    case kItimerval:
    case kOldAction:
      return 32;
    case kTerminalModes:
      return 36;
    case kCloneArguments:  // Its first version.
      return 64;
    case kSysinfo:
      return 112;
    case kStatfs:
      return 120;
    case kRusage:
    case kStat:
      return 144;
    case kStatx:
      return 256;
    case kUtsname:
      return 390;
    default:
      return 0;
  }
}

}  // namespace interpose::syscalls
