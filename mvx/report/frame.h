// The frames of a backtrace, and which of them are the program's own.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace mvx {

// What is not known is empty or 0.
struct Frame {
  std::string function{};
  std::string file{};
  int line = 0;
  std::string module{};
  std::uint64_t offset = 0;  // As addr2line takes it. Without a module, the address itself.
};
using Backtrace = std::vector<Frame>;  // Innermost first.

// Removes the frames in which a sanitizer was making its report.
void drop_sanitizer_frames(Backtrace& backtrace);

// The frames that are not of the C and C++ runtimes, or if there are none, those that are.
Backtrace own_frames(const Backtrace& backtrace);

// Such as "reply (s.c:40)" or "server+0x1234". It is safe in a terminal.
std::string place_of(const Frame& frame);

// Like quote(), without the quotation marks.
std::string escape(std::string_view bytes);

}  // namespace mvx
