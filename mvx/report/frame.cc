#include "mvx/report/frame.h"

#include <algorithm>

#include "mvx/base/error.h"
#include "mvx/base/text.h"

namespace mvx {
namespace {

bool is_of_sanitizer(const Frame& frame) {
  return starts_with_any(base_name(frame.module),
                         {"libasan.", "libubsan.", "liblsan.", "libclang_rt."}) ||
         starts_with_any(frame.function, {"__asan", "__ubsan", "__lsan", "__sanitizer",
                                          "__interceptor", "___interceptor"});
}

bool is_of_runtime(const Frame& frame, const Backtrace& backtrace) {
  // A runtime that is linked in statically shows only by its names, and by having no lines.
  const auto has_lines = [&](const Frame& other) {
    return other.module == frame.module && other.line != 0;
  };
  return frame.module.empty() || is_of_sanitizer(frame) ||
         starts_with_any(base_name(frame.module),
                         {"libc.so", "libm.so", "libpthread.", "ld-linux", "ld-musl", "libstdc++.",
                          "libc++", "libgcc_s."}) ||
         frame.file.starts_with("/usr/include/") ||
         (frame.line == 0 && (starts_with_any(frame.function, {"__", "_IO_"}) ||
                              std::ranges::any_of(backtrace, has_lines)));
}

}  // namespace

void drop_sanitizer_frames(Backtrace& backtrace) {
  // A sanitizer calls libc to die, and also has a frame at the bottom of each thread.
  auto first_kept = backtrace.begin();
  for (auto frame = first_kept; frame != backtrace.end(); ++frame) {
    if (is_of_sanitizer(*frame)) {
      first_kept = frame + 1;
    } else if (!is_of_runtime(*frame, backtrace)) {
      break;
    }
  }
  backtrace.erase(backtrace.begin(), first_kept);
}

Backtrace own_frames(const Backtrace& backtrace) {
  Backtrace own;
  Backtrace others;
  for (const Frame& frame : backtrace) {
    // Past a return address that has been overwritten, frames depend on the input.
    if (frame.module.empty() && !own.empty()) break;
    if (!frame.module.empty()) (is_of_runtime(frame, backtrace) ? others : own).push_back(frame);
  }
  return own.empty() ? others : own;
}

std::string place_of(const Frame& frame) {
  const std::string where = frame.line != 0
                                ? base_name(frame.file) + ":" + std::to_string(frame.line)
                                : base_name(frame.module) + "+" + to_hex(frame.offset);
  return escape(frame.function.empty() ? where : frame.function + " (" + where + ")");
}

std::string escape(std::string_view bytes) {
  const std::string quoted = quote(bytes);
  return quoted.substr(1, quoted.size() - 2);
}

}  // namespace mvx
