#pragma once

#include <unistd.h>

#include <cstdio>
#include <string>

namespace mvx::bench {

// Progress on standard error: one line that is redrawn on a terminal, and a line per step in a log.
class ProgressLine {
 public:
  ProgressLine() = default;
  ~ProgressLine() {
    if (terminal_) Show("");
  }
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;

  void Show(const std::string& text) const {
    std::fprintf(stderr, terminal_ ? "\r\033[K%s" : "%s\n", text.c_str());
  }

 private:
  bool terminal_ = isatty(STDERR_FILENO) != 0;
};

}  // namespace mvx::bench
