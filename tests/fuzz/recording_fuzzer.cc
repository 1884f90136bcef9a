// Any recording is read to its end or to an error. Mutations go beneath the compression and the
// checksums, so each input is a file that `mvx replay` would take as far.
#include <zstd.h>

#include "mvx/recording/test_support.h"
#include "mvx/recording/version1.h"
#include "tests/fuzz/support.h"

extern "C" std::size_t LLVMFuzzerMutate(char* bytes, std::size_t size, std::size_t room);

namespace mvx::fuzzing {
namespace {

using recording::BlockHeader;
using recording::FileHeader;

constexpr std::size_t kMostUnpacked = 128 << 10;

// The entries of the first blocks.
std::string unpack(std::string_view file) {
  std::string entries(kMostUnpacked, '\0');
  std::size_t size = 0;
  for (std::size_t at = sizeof(FileHeader); at + sizeof(BlockHeader) <= file.size();) {
    const auto header = value_in<BlockHeader>(file.substr(at));
    const std::string_view block = file.substr(at + sizeof header, header.size);
    const std::size_t added =
        ZSTD_decompress(&entries[size], entries.size() - size, block.data(), block.size());
    if (ZSTD_isError(added) != 0) break;
    size += added;
    at += sizeof header + block.size();
  }
  entries.resize(size);
  return entries;
}

std::string compress(std::string_view entries) {
  std::string block(ZSTD_compressBound(entries.size()), '\0');
  block.resize(ZSTD_compress(block.data(), block.size(), entries.data(), entries.size(), 1));
  return block;
}

// The seeds are of version 1. This is how inputs of today's version come about.
std::string upgrade(std::string_view entries) {
  std::string upgraded;
  while (entries.size() >= sizeof(recording::EntryHeader)) {
    auto header = value_in<recording::EntryHeader>(entries);
    const std::string_view old = entries.substr(sizeof header, header.size);
    const std::string body = recording::upgrade_from_version1(header.kind, old);
    entries.remove_prefix(sizeof header + old.size());
    header.size = body.size();
    upgraded.append(bytes_of(header)).append(body);
  }
  return upgraded;
}

std::string file_of(const std::string& block, std::uint32_t version) {
  const BlockHeader header{static_cast<std::uint32_t>(block.size()),
                           recording::checksum_of(0, block)};
  return std::string(bytes_of(FileHeader{.version = version}))
      .append(bytes_of(header))
      .append(block);
}

std::string mutate(std::string bytes) {
  const std::size_t size = bytes.size();
  bytes.resize(size + 1024);
  bytes.resize(LLVMFuzzerMutate(bytes.data(), size, bytes.size()));
  return bytes;
}

}  // namespace

void fuzz(std::string_view input) {
  // More rounds than an input can unpack to.
  constexpr std::size_t kMostSteps = 10'000'000;
  require(recording::drive_to_end(input, kMostSteps).has_ended());
}

extern "C" std::size_t LLVMFuzzerCustomMutator(char* bytes, std::size_t size, std::size_t room,
                                               unsigned seed) {
  if (seed % 16 == 0) return LLVMFuzzerMutate(bytes, size, room);
  std::string entries = unpack({bytes, size});
  const bool is_old = std::string_view(bytes, size).starts_with(bytes_of(FileHeader{.version = 1}));
  const bool stays_old = is_old && seed % 3 != 0;
  if (is_old && !stays_old) entries = upgrade(entries);
  const std::string block = seed % 16 == 1 ? mutate(compress(entries)) : compress(mutate(entries));
  return file_of(block, stays_old ? 1 : recording::kVersion).copy(bytes, room);
}

}  // namespace mvx::fuzzing
