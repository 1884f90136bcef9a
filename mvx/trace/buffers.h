// Prints memory whose size varies: strings, data, arrays and messages.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>

#include "mvx/trace/names.h"
#include "mvx/trace/snapshot.h"

namespace mvx::trace {

// Each function prints only the address if the snapshot lacks what is there.
struct Buffers {
  Text& out;
  const Snapshot& memory;
  std::size_t limit;  // Of the bytes of data, and of the items of an array.

  void path(std::uint64_t address) const { string(address, SIZE_MAX); }
  void string(std::uint64_t address, std::size_t most) const;
  void strings(std::uint64_t address) const;
  void environment(std::uint64_t address) const;
  void data(std::uint64_t address, std::uint64_t size) const;
  void hex_data(std::uint64_t address, std::uint64_t size) const;
  void directory_entries(std::uint64_t address, std::uint64_t size) const;
  // The numbers of the bits that are set.
  void bit_set(std::uint64_t address, std::uint64_t bits) const;
  // Only the first `filled` bytes have data.
  void vector(std::uint64_t address, std::uint64_t count, std::uint64_t filled) const;

  // These are in sockets.cc.
  void socket_address(std::uint64_t address, std::uint64_t size) const;
  // `name_room` is msg_namelen as it was before the call.
  void message(std::uint64_t address, std::uint64_t filled, std::uint32_t name_room) const;
  void control_messages(std::uint64_t address, std::uint64_t size) const;

  // Prints the address, and returns nothing, if the snapshot lacks some of those bytes.
  std::optional<std::string_view> fetch(std::uint64_t address, std::uint64_t size) const {
    const auto bytes = memory.at(address, size);
    if (!bytes) out << Pointer{address};
    return bytes;
  }

  template <typename PrintItem>
  void array(std::uint64_t address, std::uint64_t count, std::size_t size, PrintItem print) const {
    const std::uint64_t shown = std::min<std::uint64_t>(count, limit);
    const auto bytes = fetch(address, shown * size);
    if (!bytes) return;
    Separator comma;
    out << '[';
    for (std::size_t i = 0; i < shown; ++i) {
      out << comma;
      print(bytes->substr(i * size, size));
    }
    if (shown < count) out << comma << "...";
    out << ']';
  }
};

}  // namespace mvx::trace
