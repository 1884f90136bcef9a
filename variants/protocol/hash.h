// FNV-1a, for keys that monitors and the coordinator have to compute alike.
#pragma once

#include <cstdint>
#include <string_view>

namespace protocol {

class Hash {
 public:
  Hash& add(std::uint64_t number) {
    constexpr std::uint64_t kPrime = 0x100000001b3;
    state_ = (state_ ^ number) * kPrime;
    return *this;
  }
  Hash& add(std::string_view bytes) {
    for (const char byte : bytes) add(static_cast<unsigned char>(byte));
    return add(bytes.size());
  }

  // The low bits of the state depend only on the low bits of what was added.
  std::uint64_t value() const { return state_ ^ state_ >> 32; }

 private:
  std::uint64_t state_ = 0xcbf29ce484222325;
};

}  // namespace protocol
