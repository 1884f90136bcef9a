// The classes of bugs, and telling from the evidence which one a finding is of.
#pragma once

#include <string>
#include <string_view>

#include "mvx/report/analysis.h"

namespace mvx::triage {

// The worst comes first.
enum class Bug : std::uint8_t {
  kControlOfInstructionPointer,
  kWildWrite,
  kFlowViolation,
  kCodeLeak,
  kHeapLeak,
  kStackLeak,
  kOtherLeak,
  kWildRead,
  kUseAfterFree,
  kUninitialised,
  kDifference,
  kNullAccess,
  kAbort,
  kStackExhaustion,
  kTrap,
  kHang,
  kPadding,
  kUnsupported,  // It is no bug of the program's.
};

struct BugClass {
  std::string_view name;
  std::string_view severity;
  std::string_view reason;
};

const BugClass& class_of(Bug bug);
std::optional<Bug> bug_named(std::string_view name);

struct Assessment {
  Bug bug = Bug::kDifference;
  bool is_leaders = false;  // The leader's side shows it.
};

Assessment assess(const Finding& finding, const Analysis& analysis);

// Whether uninitialised bytes that start at `address` end where a compiler would put a next member.
bool ends_as_padding(const protocol::Divergence& divergence, std::uint64_t address);

}  // namespace mvx::triage
