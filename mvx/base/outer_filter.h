// The seccomp filter that mvx has been started under, as by systemd's SystemCallFilter. Such a
// filter may kill for a call, so each one that mvx might not survive is tried in a child first.
#pragma once

#include <unistd.h>

#include <string_view>
#include <vector>

namespace mvx {

struct FatalCall {
  std::string_view name;
  long number;
  bool is_essential;
};

// The first of these finds out, so it has to come before any thread is started.
const std::vector<FatalCall>& fatal_calls();
bool is_fatal(long number);

// As syscall(), but it fails in place of such a call.
long try_call(long number, auto... arguments) {
  return is_fatal(number) ? -1 : syscall(number, arguments...);
}

}  // namespace mvx
