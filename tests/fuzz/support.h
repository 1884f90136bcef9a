// What the fuzzers share. Each defines fuzz(), and is the only source that includes this.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <source_location>
#include <string>
#include <string_view>

#include "mvx/base/descriptor.h"

namespace mvx::fuzzing {

void fuzz(std::string_view input);

inline void require(bool holds, std::source_location place = std::source_location::current()) {
  if (holds) return;
  std::fprintf(stderr, "%s:%u: this does not hold\n", place.file_name(), place.line());
  std::abort();
}

// Whether a message is one line that cannot control a terminal.
inline bool is_plain_line(std::string_view text) {
  return !text.empty() &&
         std::ranges::none_of(text, [](unsigned char byte) { return byte < ' ' || byte == 0x7f; });
}

// The input, for a reader that takes a descriptor or a path.
struct InputFile {
  explicit InputFile(std::string_view input) {
    require(descriptor.valid() && write_fully(descriptor.get(), input));
  }

  std::string path() const { return "/proc/self/fd/" + std::to_string(descriptor.get()); }

  Descriptor descriptor{memfd_create("input", MFD_CLOEXEC)};
};

}  // namespace mvx::fuzzing

// NOLINTNEXTLINE(misc-definitions-in-headers)
extern "C" int LLVMFuzzerTestOneInput(const char* bytes, std::size_t size) {
  mvx::fuzzing::fuzz({bytes, size});
  return 0;
}
