#include "mvx/failover/refusal.h"

#include <fmt/format.h>

#include "mvx/report/finding.h"

namespace mvx {

Refusal refusal_for(protocol::RefusalReason refusal_reason, unsigned variant, std::uint32_t call) {
  using enum protocol::RefusalReason;
  const auto passing = [variant](std::string_view what) {
    return Refusal(fmt::format("variant {} {}", variant, what), Refusal::Kind::kPassing);
  };
  const auto lasting = [call](std::string_view what) {
    return Refusal(fmt::format(fmt::runtime(what), call_name(call)));
  };
  switch (refusal_reason) {
    case kUnmatchedOutput:
      return passing("has written more or less than the leader so far");
    case kUnreadInput:
      return passing("has not read all that the leader has");
    case kUnmatchedCalls:
      return passing("is in a phase, and has yet to make calls that the leader has made");
    case kLoading:
      return passing("is loading a library");
    case kPrivateCopy:
      return passing("has a private copy of a file open, and would go on writing to that");
    case kHalfMadeCall:
      return passing("is another build, and the leader has sent or received part of a buffer");
    case kOwnCopy:
      return passing("has /proc/self/maps or auxv open, which would give the old addresses");
    case kPipedPointer:
      return passing("has yet to read one of the leader's pointers from a pipe");
    case kUnsettledStores:
      return passing("has stored to a mapped file, and the leader may not have stored the same");
    case kOutsideWriter:
      return lasting("a process outside the run has written to a file that the program has mapped");
    case kManyTimers:
      return lasting("the program has more than 256 POSIX timers");
    case kManySemaphores:
      return lasting("the program has changed more than 64 semaphores with SEM_UNDO");
    case kUndoneSemaphores:
      return lasting("the kernel has undone what the program did to its semaphores (SEM_UNDO)");
    case kSpentNotification:
      return lasting("the program has had a signal for one of several F_NOTIFY requests");
    case kFilterForbids:
      return lasting("the program's seccomp filter forbids the {} that a handover needs");
    case kFilterNeedsPrivilege:
      return lasting("the program has given up the privilege to install its seccomp filter");
    case kNotRepeated:
      return lasting("the follower could not repeat the program's call of {}");
    case kNamespaces:
      return lasting("the follower could not enter the program's root folder or namespaces");
    case kPidNamespace:
      return lasting("the program has a pid namespace of its own");
    case kUnshared:
      return lasting(
          "the program has given a thread its own descriptors or folder, or has a time namespace, "
          "with {}");
    case kLandlockDomain:
      return lasting("the program is in a Landlock domain, which cannot be passed on");
    case kTerminal:
      return lasting("the program has changed its controlling terminal or used job control");
    case kNone:
      break;
  }
  return lasting("the follower gives no valid reason");
}

}  // namespace mvx
