// Moves the monitor's state into a process's image, or out of one. One list of values serves both
// directions, so what is restored is what has been saved, in the same order.
//
// Recordings store images, so a change to any such list or to a type in it needs a new behaviour
// (variants/protocol/behaviours.h).
#pragma once

#include <algorithm>
#include <span>

#include "interpose/kernel.h"

namespace interpose {

class Carrier {
 public:
  // For saving.
  Carrier(int file, std::uint64_t offset) : file_(file), offset_(offset) {}
  // For restoring, by which the window at `from` comes to lie at `to`.
  Carrier(int file, std::uint64_t offset, Range from, Address to)
      : file_(file), offset_(offset), is_saving_(false), from_(from), to_(to) {}

  bool is_saving() const { return is_saving_; }
  bool has_failed() const { return has_failed_; }
  std::uint64_t offset() const { return offset_; }
  void skip(std::uint64_t size) { offset_ += size; }

  void carry_bytes(std::span<std::byte> bytes) {
    while (!bytes.empty() && !has_failed_) {
      const long done =
          sys(is_saving_ ? SYS_pwrite64 : SYS_pread64, file_, bytes.data(), bytes.size(), offset_);
      has_failed_ = done <= 0;
      offset_ += std::max(done, 0L);
      bytes = bytes.subspan(std::max(done, 0L));
    }
  }
  void carry(auto&... values) { (carry_bytes(std::as_writable_bytes(std::span(&values, 1))), ...); }

  // The first `count` of `items`, which it returns.
  template <typename Count>
  auto carry_first(auto& items, Count& count) {
    carry(count);
    has_failed_ |= static_cast<std::size_t>(count) > items.size();
    if (has_failed_) count = 0;
    const auto first = std::span(items).first(count);
    carry_bytes(std::as_writable_bytes(first));
    return first;
  }

  // For values that are known to be addresses. Those outside the window stay as they are.
  Address moved(Address address) const {
    return from_.contains(address) ? address - from_.start + to_ : address;
  }
  Range moved(Range range) const { return {moved(range.start), moved(range.start) + range.size()}; }
  void move(auto&... places) const { ((places = moved(places)), ...); }
  void carry_moved(auto&... places) {
    carry(places...);
    move(places...);
  }

 private:
  int file_;
  std::uint64_t offset_;
  bool is_saving_ = true;
  bool has_failed_ = false;
  Range from_;
  Address to_ = 0;
};

}  // namespace interpose
