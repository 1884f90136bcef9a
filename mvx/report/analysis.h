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

// Reads debug information, which can take seconds.
Analysis analyse(const Finding& finding);

}  // namespace mvx
