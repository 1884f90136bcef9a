// The parts of a program's memory that the leader has noted, before a call or after it.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "mvx/base/text.h"
#include "mvx/trace/text.h"

namespace mvx::trace {

inline std::string_view up_to_null(std::string_view bytes) {
  return bytes.substr(0, bytes.find('\0'));
}

class Snapshot {
 public:
  void clear() {
    pieces_.clear();
    bytes_.clear();
  }

  void add(std::uint64_t address, std::string_view bytes) {
    if (pieces_.empty() || pieces_.back().address + pieces_.back().size != address)
      pieces_.push_back({address, bytes_.size(), 0});
    pieces_.back().size += bytes.size();
    bytes_ << bytes;
  }

  // As much as is known from there on.
  std::string_view from(std::uint64_t address) const {
    std::string_view longest;
    for (const Piece& piece : pieces_) {
      const std::uint64_t skipped = address - piece.address;
      if (skipped < piece.size && piece.size - skipped > longest.size())
        longest = {bytes_.view().data() + piece.offset + skipped, piece.size - skipped};
    }
    return longest;
  }

  // All of it or nothing.
  std::optional<std::string_view> at(std::uint64_t address, std::uint64_t size) const {
    const std::string_view known = from(address);
    if (address == 0 || known.size() < size) return std::nullopt;
    return known.substr(0, size);
  }

 private:
  struct Piece {
    std::uint64_t address;
    std::size_t offset;
    std::size_t size;
  };

  std::vector<Piece> pieces_;
  Text bytes_;
};

}  // namespace mvx::trace
