#include <zlib.h>

#include "mvx/base/text.h"
#include "mvx/elf/debug_files.h"
#include "mvx/elf/elf_file.h"
#include "mvx/flow/policy.h"

namespace mvx::flow {

BuildId build_of(int file) {
  const ElfFile elf(file);
  if (BuildId id = build_id_of(elf.get()); !id.empty()) return id;
  struct {
    std::uint32_t checksum = 0;
    std::uint32_t size = 0;
  } digest;
  Bytes buffer(std::size_t{256} << 10);
  for (std::span<std::uint8_t> piece;
       !(piece = elf.read(digest.size, buffer)).empty() && digest.size < INT32_MAX;
       digest.size += piece.size())
    digest.checksum = crc32_z(digest.checksum, piece.data(), piece.size());
  return bytes_to_hex(bytes_of(digest));
}

}  // namespace mvx::flow
