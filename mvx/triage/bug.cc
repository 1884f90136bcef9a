#include "mvx/triage/bug.h"

#include <bit>
#include <csignal>

#include "mvx/elf/machine_code.h"
#include "mvx/report/differing_bytes.h"
#include "mvx/report/sanitizer_text.h"

namespace mvx::triage {
namespace {

using protocol::DivergenceKind;

// In the order of Bug.
constexpr BugClass kClasses[] = {
    {"control-of-instruction-pointer", "high",
     "The program jumps or returns to an address that is not its code, so whoever controls that "
     "address controls what it runs."},
    {"wild-write", "high",
     "The program writes to memory that it does not own, which can corrupt any of its state."},
    {"flow-violation", "high", "The program makes a call that its flow policy forbids."},
    {"code-address-leak", "medium",
     "The program lets out an address in its code or static data, which gives away where all of "
     "that file is loaded."},
    {"heap-address-leak", "medium",
     "The program lets out an address in its heap, which gives away where its objects are."},
    {"stack-address-leak", "medium",
     "The program lets out an address on its stack, which gives away where return addresses are."},
    {"address-leak", "medium",
     "What the program does depends on its addresses, which gives away some of their bits."},
    {"wild-read", "medium",
     "The program reads memory that it does not own, which can reveal whatever is there."},
    {"use-after-free", "medium",
     "The program uses heap memory that it has freed, and that another object may have by then."},
    {"uninitialised-read", "medium",
     "The program uses heap memory that it has not written, which may hold earlier data."},
    {"difference", "medium",
     "The variants behave differently, so the result depends on more than the input."},
    {"null-access", "low",
     "The program follows a null pointer, which ends it but as a rule gives an attacker no more."},
    {"abort", "low", "A check has failed, and the program ends itself before it can do harm."},
    {"stack-exhaustion", "low",
     "The program runs out of stack, as in a recursion whose depth the input sets."},
    {"trap", "low",
     "The processor refuses an instruction, such as a division by zero, which ends the program."},
    {"hang", "low", "The program does not finish in time, so one input can tie it up."},
    {"padding", "low",
     "The program lets out a few uninitialised bytes that are only the padding of a structure."},
    {"unsupported", "low", "mvx cannot replicate what the program does."},
};
static_assert(std::size(kClasses) == static_cast<std::size_t>(Bug::kUnsupported) + 1);

// Nothing can be mapped below this.
constexpr std::uint64_t kEndOfNullPages = std::uint64_t{64} << 10;

bool has_exhausted_stack(std::uint64_t address, const ThreadDump& dump) {
  constexpr std::uint64_t kLargestProbe = std::uint64_t{64} << 10;
  constexpr std::uint64_t kLargestFrame = std::uint64_t{1} << 30;
  const std::uint64_t stack_pointer = dump.evidence.registers[kRsp];
  // The copy of the stack starts at its first page that can be read, if that is near.
  const std::uint64_t end = dump.stack.empty() ? stack_pointer + kLargestFrame
                                               : std::max(dump.evidence.stack_start, stack_pointer);
  return address + kLargestProbe >= stack_pointer && address < end;
}

Bug assess_crash(const protocol::Entry& entry, const ThreadDump* dump) {
  const int signal = crash_signal(entry);
  // A thread that has sent itself the signal is at no instruction that has faulted.
  const bool is_raised = dump != nullptr && dump->evidence.registers[kRip] != entry.arguments[1];
  if (!is_fault(entry) || is_raised || signal == SIGABRT) return Bug::kAbort;
  if ((signal != SIGSEGV && signal != SIGBUS) || dump == nullptr) return Bug::kTrap;
  const protocol::Evidence& evidence = dump->evidence;
  const std::uint64_t address = entry.arguments[2];
  // An address that is not canonical gives a fault of another kind, which does not name it.
  if (!evidence.is_page_fault) {
    constexpr std::array kByAccess = {Bug::kTrap, Bug::kWildRead, Bug::kWildWrite,
                                      Bug::kControlOfInstructionPointer};
    return kByAccess.at(static_cast<std::size_t>(access_of(evidence.code)));
  }
  if (address < kEndOfNullPages) return Bug::kNullAccess;
  if (address == entry.arguments[1]) return Bug::kControlOfInstructionPointer;
  if (has_exhausted_stack(address, *dump)) return Bug::kStackExhaustion;
  return evidence.was_writing ? Bug::kWildWrite : Bug::kWildRead;
}

std::optional<Bug> assess_sanitizer_text(std::string_view text) {
  const auto has = [&](std::string_view words) { return text.find(words) != std::string::npos; };
  if (has("use-of-uninitialized-value")) return Bug::kUninitialised;
  if (has("WRITE of size")) return Bug::kWildWrite;
  if (has("use-after-free")) return Bug::kUseAfterFree;
  if (has("READ of size")) return Bug::kWildRead;
  return std::nullopt;
}

// How many bytes from `start` on are the fill of a new block.
std::size_t length_of_fill(std::string_view bytes, std::size_t start) {
  constexpr auto kFill = static_cast<char>(protocol::kFreshFill);
  return std::min(bytes.find_first_not_of(kFill, start), bytes.size()) - start;
}

// Padding comes after a member, and is shorter than the strictest alignment that is common.
bool is_only_padding(const protocol::Divergence& divergence) {
  const std::string_view leaders = text_of(divergence.leader_bytes);
  const std::string_view followers = text_of(divergence.follower_bytes);
  if (divergence.kind != DivergenceKind::kData || divergence.first_difference == 0 ||
      leaders.size() != followers.size())
    return false;
  for (std::size_t at = 0; at < followers.size(); ++at) {
    const std::size_t length = length_of_fill(followers, at);
    if (leaders[at] != followers[at] && (length == 0 || length >= sizeof(std::uint64_t)))
      return false;
  }
  return true;
}

Bug assess_leak(const Finding& finding, const Side& follower) {
  const std::optional<Leak> leak = find_leak(finding);
  if (!leak) return Bug::kOtherLeak;
  if (leak->area == Area::kCode) return Bug::kCodeLeak;
  // The stacks of later threads lie among the other mappings.
  const bool is_on_own_stack =
      follower.dump && leak->area == Area::kData &&
      std::max(leak->followers, follower.dump->evidence.stack_start) -
              std::min(leak->followers, follower.dump->evidence.stack_start) <
          kEndOfNullPages;
  return leak->area == Area::kStack || is_on_own_stack ? Bug::kStackLeak : Bug::kHeapLeak;
}

Bug assess_difference(const Finding& finding, const Analysis& analysis) {
  const std::string_view hint = analysis.hint.name;
  if (hint == kAddressLeak) return assess_leak(finding, analysis.follower);
  if (hint == kUseAfterFree) return Bug::kUseAfterFree;
  if (hint != kUninitialised) return Bug::kDifference;
  // Where new blocks are filled, only a freed one can hold the allocator's links.
  if (finding.has_heap_fill && !shows_fill(finding.divergence, protocol::kFreshFill))
    return Bug::kUseAfterFree;
  return is_only_padding(finding.divergence) ? Bug::kPadding : Bug::kUninitialised;
}

}  // namespace

const BugClass& class_of(Bug bug) { return kClasses[static_cast<std::size_t>(bug)]; }

std::optional<Bug> bug_named(std::string_view name) {
  const BugClass* found = std::ranges::find(kClasses, name, &BugClass::name);
  if (found == std::end(kClasses)) return std::nullopt;
  return static_cast<Bug>(found - kClasses);
}

Assessment assess(const Finding& finding, const Analysis& analysis) {
  const protocol::Divergence& divergence = finding.divergence;
  if (kind_of(finding) == "unsupported") return {Bug::kUnsupported};
  if (divergence.kind == DivergenceKind::kHang) return {Bug::kHang, true};
  if (divergence.kind == DivergenceKind::kFlow) return {Bug::kFlowViolation, true};
  if (const std::optional<Bug> bug = assess_sanitizer_text(analysis.sanitizer_text))
    return {*bug, !analysis.follower.dump || analysis.follower.dump->sanitizer_text.empty()};

  std::optional<Assessment> worst;
  if (crash_signal(divergence.leader) != 0)
    worst = {assess_crash(divergence.leader, analysis.leader.dump.get()), true};
  if (crash_signal(divergence.follower) != 0) {
    const Bug bug = assess_crash(divergence.follower, analysis.follower.dump.get());
    if (!worst || bug < worst->bug || !analysis.leader.dump) worst = {bug};
  }
  if (worst) return *worst;
  return {analysis.sanitizer_text.empty() ? assess_difference(finding, analysis) : Bug::kAbort};
}

bool ends_as_padding(const protocol::Divergence& divergence, std::uint64_t address) {
  const std::size_t length =
      length_of_fill(text_of(divergence.follower_bytes), first_stretch(divergence).start);
  return (address + length) % std::bit_ceil(length + 1) == 0;
}

}  // namespace mvx::triage
