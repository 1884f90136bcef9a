// All that can be worked out about a finding from its evidence.
#pragma once

#include <memory>
#include <string>

#include "mvx/report/call_text.h"
#include "mvx/report/finding.h"
#include "mvx/report/frame.h"
#include "mvx/report/hints.h"
#include "mvx/report/thread_dump.h"

namespace mvx {

struct Side {
  std::unique_ptr<const ThreadDump> dump;  // May be null.
  std::unique_ptr<const Symbols> symbols;  // Null if that is.
  ArgumentDetails details;
  Backtrace backtrace;
};

struct Analysis {
  Side leader;
  Side follower;
  Hint hint;
  std::string sanitizer_text;
  std::string signature;  // The same for the same bug in every run.
  std::string message;    // What happened, on one line.
};

// One side on its own. `file` has its evidence, and may be null.
Side examine(const Descriptor* file, const protocol::Entry& entry, const FileFinder& recorded_file,
             bool is_brief);

// Whether both sides have crashed, but not at the same instruction of one file.
bool crash_in_different_places(const Finding& finding, const Analysis& analysis);
// Says so, with both places.
std::string describe_crashes(const Finding& finding, const Analysis& analysis);

// Reads debug information, which can take seconds.
Analysis analyse(const Finding& finding);

}  // namespace mvx
