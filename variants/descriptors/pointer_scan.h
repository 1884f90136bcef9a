// Finding what may be pointers into a window in a stream of bytes: raw ones at any alignment, and
// the twelve digits that %p prints.
#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <span>

#include "interpose/program_memory.h"
#include "variants/state/variant.h"

namespace variants {

struct FoundPointer {
  static constexpr std::size_t kDigits = 12;

  // These two find the pointer whose window is named at `bytes[at]`. A raw one may end with them.
  static std::optional<FoundPointer> raw(std::span<const std::byte> bytes, std::size_t at);
  static std::optional<FoundPointer> printed(std::span<const std::byte> bytes, std::size_t at);

  // The same pointer counts as another if it is printed.
  std::uint64_t key() const { return value << 1 | (is_printed ? 1 : 0); }
  // Puts this variant's window in place of the one that is named at `place`.
  void make_own(Address place) const;

  Address value;
  bool is_printed;
  bool has_prefix = false;
};

class PointerScan {
 public:
  // A raw pointer may come in any pieces, so the scan goes on from the last bytes of an earlier
  // one.
  PointerScan(Address window, std::uint64_t last_bytes);

  // Calls `visit(pointer, place)` for each one, with the place that names its window.
  void scan(Address start, std::size_t size, auto visit) {
    for (std::size_t done = 0; done < size; done += kStep) {
      const std::span<const std::byte> bytes = load_step(start + done, size - done);
      for (std::size_t at = kWindowByte; at < std::min(bytes.size(), kWindowByte + kStep); ++at) {
        if (bytes[at] != window_byte_ && bytes[at] != first_digit_) continue;
        if (const std::optional<FoundPointer> found = look_at(bytes, at))
          visit(*found, start + done + at - kWindowByte);
      }
    }
  }

  std::uint64_t last_bytes() const { return last_bytes_; }
  // Whether some bytes have ended with what may be the first digits of a printed one.
  bool has_cut_digits() const { return has_cut_digits_; }

 private:
  static constexpr std::size_t kStep = 1024;

  std::span<const std::byte> load_step(Address start, std::size_t size);
  std::optional<FoundPointer> look_at(std::span<const std::byte> bytes, std::size_t at);

  Address window_;
  std::byte window_byte_;
  std::byte first_digit_;
  std::uint64_t last_bytes_;
  bool has_cut_digits_ = false;
  std::array<std::byte, kWindowByte + kStep + FoundPointer::kDigits> buffer_{};
};

}  // namespace variants
