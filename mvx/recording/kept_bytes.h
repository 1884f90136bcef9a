// The bytes of a recording that later entries may repeat. The writer and each reader keep the same
// ones at the same offsets, in a buffer of a fixed size in which new bytes replace the oldest.
#pragma once

#include <cstddef>
#include <string_view>

namespace mvx::recording {

class KeptBytes {
 public:
  // Part of the format. It is twice the size from which a mapped file is recorded only once anyway.
  static constexpr std::size_t kCapacity = std::size_t{64} << 20;

  KeptBytes() = default;
  KeptBytes(KeptBytes&& other) noexcept;
  KeptBytes& operator=(KeptBytes&&) = delete;
  ~KeptBytes();

  // Maps the buffer, unless that has been done. It takes memory only as it fills. Returns false,
  // with errno set, if there is no room for it.
  bool reserve();

  // Where that many bytes would go: after the last ones, or at the start if they do not fit there.
  std::size_t place_for(std::size_t size) const { return size <= kCapacity - next_ ? next_ : 0; }
  // Puts them there. The buffer must have been reserved.
  void keep(std::string_view bytes);

  // The buffer, as far as it has ever been filled.
  std::string_view bytes() const { return {start_, filled_}; }

 private:
  char* start_ = nullptr;
  std::size_t next_ = 0;
  std::size_t filled_ = 0;
};

}  // namespace mvx::recording
