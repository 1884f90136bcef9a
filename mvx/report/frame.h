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
  // These are as in the process. The address is inside the instruction that the frame is at.
  std::uint64_t address = 0;
  std::uint64_t stack_pointer = 0;
  bool is_inlined = false;      // Into the next frame.
  bool has_left = false;        // It has jumped to the function before it, and is not on the stack.
  bool is_interrupted = false;  // The frames before it are a signal handler's.
};
using Backtrace = std::vector<Frame>;  // Innermost first.

// Removes the frames in which a sanitizer was making its report.
void drop_sanitizer_frames(Backtrace& backtrace);

// Whether the file is one of the C and C++ runtimes, or a sanitizer's.
bool is_runtime_module(std::string_view path);
// Whether one of the backtrace's frames is of such a runtime, also one that is linked statically.
bool is_of_runtime(const Frame& frame, const Backtrace& backtrace);

// The frames that are not of the C and C++ runtimes, or if there are none, those that are.
Backtrace own_frames(const Backtrace& backtrace);

// A function's name without what the compiler adds for its parts and clones, such as ".cold".
std::string source_name(std::string_view function);

// Such as "reply (s.c:40)" or "server+0x1234". It is safe in a terminal.
std::string place_of(const Frame& frame);

// Like quote(), without the quotation marks.
std::string escape(std::string_view bytes);

}  // namespace mvx
