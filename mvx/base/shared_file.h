// The nameless files that mvx shares with monitors, and how it sends them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "mvx/base/descriptor.h"

namespace mvx {

// Nobody can change its size, and only its owner can open it again, for reading. An isolated
// program cannot, since its monitor knows the file by the sticky bit. Throws.
Descriptor make_shared_file(const char* name, std::size_t size);

// Another descriptor for it. `access` is O_RDONLY or O_RDWR.
Descriptor share_file(const Descriptor& file, int access);

// Invalid if the machine's policy forbids one.
Descriptor make_executable_memfd(const char* name);

// A nameless file that can be executed, and that no holder can change.
Descriptor make_fixed_file(const char* name, std::string_view contents);

// What embed_file has put between two symbols.
inline std::string_view embedded(const char* start, const char* end) {
  return {start, reinterpret_cast<std::uintptr_t>(end) - reinterpret_cast<std::uintptr_t>(start)};
}

// Sends descriptors over a Unix socket. It does not wait for the receiver, which may be hostile.
void send_descriptors(int socket, const std::vector<int>& descriptors);

}  // namespace mvx
