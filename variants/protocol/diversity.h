// What sets a **perturbed** copy apart from the leader, besides its window. Its memory is not laid
// out as the leader's is, so it places that itself and follows as another build does.
#pragma once

#include <cstdint>

namespace protocol {

// The bytes with which it fills blocks of the heap. A word of either is no valid address.
inline constexpr std::uint8_t kFreshFill = 0xbe;  // AddressSanitizer has the same.
inline constexpr std::uint8_t kFreedFill = 0xdf;

// Under `--layout scattered`, how much higher the heap and how much lower each other area lies in a
// follower's window than in the leader's. They differ in each byte, so that even a small part of an
// address tells the variants apart, and says which area it is from.
//
// They need be no secret: whatever an attacker writes over part of a pointer, both variants get it.
struct Displacement {
  static constexpr Displacement of_variant(unsigned id) {
    const auto scaled = [id](std::uint64_t distance) {
      constexpr std::uint64_t k4GiB = std::uint64_t{1} << 32;
      return k4GiB + distance * (2 * id - 1) % (2 * k4GiB);
    };
    return {scaled(0x5a6c5000), scaled(0x3b49b340), scaled(0x6d2f3000), scaled(0x47917540)};
  }

  // Files can be mapped only at whole pages, and the others keep the alignment of a cache line.
  std::uint64_t code;
  std::uint64_t heap;
  std::uint64_t data;
  std::uint64_t stack;
};

}  // namespace protocol
