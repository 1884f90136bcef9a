#include "mvx/report/frame.h"

#include <dlfcn.h>

#include <algorithm>

#include "mvx/base/error.h"
#include "mvx/base/text.h"
#include "mvx/elf/sanitizer_runtime.h"

namespace mvx {
namespace {

bool is_of_sanitizer(const Frame& frame) {
  return is_sanitizer_runtime(frame.module) ||
         starts_with_any(frame.function, {"__asan", "__ubsan", "__lsan", "__msan", "__tsan",
                                          "__sanitizer", "__interceptor", "___interceptor"});
}

// The templates of C++ and the standard library of Rust are compiled into the program. The name of
// a template's function comes after its return type.
bool is_of_standard_library(const Frame& frame) {
  std::string name;
  int depth = 0;
  for (const char letter : frame.function.substr(0, frame.function.find('('))) {
    depth += letter == '<' ? 1 : letter == '>' ? -1 : 0;
    if (depth != 0) continue;
    name += letter;
    if (letter == ' ' && !name.ends_with("operator ")) name.clear();
  }
  return starts_with_any(
      name, {"std::", "__gnu_cxx::", "core::", "alloc::", "rust_panic", "rust_begin_unwind"});
}

// Whether the name is one that only a C library has. mvx's own knows those that are public.
bool has_library_name(const Frame& frame) {
  return frame.function.starts_with('_') ||
         (!frame.function.empty() && dlsym(RTLD_NEXT, frame.function.c_str()) != nullptr);
}

// A C library that is linked statically shows only by its names, and by having no lines. Its
// private functions are those that its public ones call.
bool is_of_static_library(const Frame& frame, const Backtrace& backtrace) {
  if (frame.line != 0) return false;
  const auto has_lines = [&](const Frame& other) {
    return other.module == frame.module && other.line != 0;
  };
  if (starts_with_any(frame.function, {"__", "_IO_"}) || std::ranges::any_of(backtrace, has_lines))
    return true;
  if (std::ranges::any_of(backtrace, is_runtime_module, &Frame::module)) return false;
  if (has_library_name(frame)) return true;
  // The library's functions that call the program's.
  const auto calls_back = [](const Frame& caller) {
    return caller.function == "main" ||
           starts_with_any(source_name(caller.function),
                           {"__libc_start", "_start", "start_thread", "__clone", "__run_exit",
                            "exit", "qsort", "__qsort", "__pthread_once", "__restore_rt"});
  };
  const auto here = backtrace.begin() + (&frame - backtrace.data());
  const auto caller = std::find_if(here, backtrace.end(), [&](const Frame& outer) {
    return has_library_name(outer) || calls_back(outer);
  });
  return caller != backtrace.end() && !calls_back(*caller);
}

}  // namespace

bool is_runtime_module(std::string_view path) {
  return is_sanitizer_runtime(path) ||
         starts_with_any(base_name(path), {"libc.so", "libm.so", "libpthread.", "ld-linux",
                                           "ld-musl", "libstdc++.", "libc++", "libgcc_s."});
}

bool is_of_runtime(const Frame& frame, const Backtrace& backtrace) {
  return frame.module.empty() || is_of_sanitizer(frame) || is_runtime_module(frame.module) ||
         frame.file.starts_with("/usr/include/") || is_of_standard_library(frame) ||
         is_of_static_library(frame, backtrace);
}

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

std::string source_name(std::string_view function) {
  for (const char* suffix :
       {" [clone ", ".cold", ".part.", ".isra.", ".constprop.", ".lto_priv.", ".llvm."})
    function = function.substr(0, function.find(suffix));
  return std::string(function);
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
