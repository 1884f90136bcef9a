#include "mvx/recording/format.h"

#include <zlib.h>

namespace mvx::recording {

std::uint32_t checksum_of(std::uint32_t block_number, std::string_view compressed) {
  return crc32_z(block_number, reinterpret_cast<const Bytef*>(compressed.data()),
                 compressed.size());
}

}  // namespace mvx::recording
