// Comparing the state of a leader's thread with a follower's, though their pointers differ.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "variants/state/replica.h"

namespace variants {

// Whether the upper half of a word could be that of the number of a page in some window.
constexpr bool is_top_of_page_number(std::uint64_t half) { return half - 1 < 5; }

// Takes out of a word what depends on the variant's window. It knows plain pointers, and the two
// ways in which glibc disguises some. Whatever else is derived from an address still differs.
class Normaliser {
 public:
  constexpr Normaliser() = default;
  explicit Normaliser(const protocol::PointerForms& forms) : forms_(forms) {}

  // The forms in which the calling leader's thread has its pointers.
  static protocol::PointerForms own_forms();

  bool is_pointer(std::uint64_t word) const {
    const std::uint64_t window = word / protocol::kWindowSize;
    return window < 128 && (forms_.windows[window / 64] >> window % 64 & 1) != 0;
  }
  // For a word that is stored at `place`, or with 0 in a register.
  std::uint64_t normalise(std::uint64_t word, Address place = 0) const;
  // Of words that have been copied from `place`. Each half of it is of that half of the words,
  // since a small number often lies beside the stale half of something larger.
  std::uint64_t digest(std::span<const std::uint64_t> words, Address place) const;

 private:
  protocol::PointerForms forms_{};
};

using PageWords = std::array<std::uint64_t, kPageSize / sizeof(std::uint64_t)>;

}  // namespace variants
