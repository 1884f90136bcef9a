// Bytes with wildcards, for rules. It holds no pointer, so it can lie in shared memory.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace protocol {

struct Pattern {
  // A token is a byte or one of these. Each stands for any number of its bytes, and takes as few as
  // it can, but at the end of the pattern as many.
  static constexpr std::uint16_t kDigits = 256;  // At least one.
  static constexpr std::uint16_t kText = 257;    // All but CR and LF.
  static constexpr std::uint16_t kAny = 258;

  // No match is longer.
  static constexpr std::size_t kLongestMatch = 16 * 1024;

  struct Match {
    enum class Verdict { kNo, kYes, kNeedsMore };

    Verdict verdict = Verdict::kNo;
    std::size_t size = 0;
  };

  // Whether `bytes` starts with the pattern, or could if more were to follow.
  Match match_start(std::string_view bytes) const;
  bool matches_whole(std::string_view bytes) const;

  std::uint16_t size = 0;
  std::array<std::uint16_t, 255> tokens{};
};

}  // namespace protocol
