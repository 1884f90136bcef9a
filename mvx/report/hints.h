// Causes of a divergence that can be recognised.
#pragma once

#include <string>

#include "mvx/report/finding.h"
#include "mvx/report/symbols.h"
#include "mvx/report/thread_dump.h"

namespace mvx {

inline constexpr std::string_view kAddressLeak = "address-leak";
inline constexpr std::string_view kForeignPointer = "foreign-pointer";
inline constexpr std::string_view kUninitialised = "uninitialised";
inline constexpr std::string_view kUseAfterFree = "use-after-free";

struct Hint {
  std::string_view name;  // Empty if there is none.
  std::string text;
  // It is an address, or part of one, that does not point into an image.
  bool is_about_data = false;
  bool is_partial = false;  // Only low bits of an address differ.
};

// One side's dump, and its symbols. Both are null if that side has sent no evidence.
struct DumpView {
  const ThreadDump* dump = nullptr;
  const Symbols* symbols = nullptr;
};

Hint hint_for(const Finding& finding, DumpView leader, DumpView follower);

}  // namespace mvx
