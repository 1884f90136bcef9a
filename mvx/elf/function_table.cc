#include "mvx/elf/function_table.h"

#include <algorithm>
#include <array>
#include <cstring>

namespace mvx {

FunctionTable::FunctionTable(const ElfFile& file) : file_(file) {
  constexpr std::array<std::uint8_t, 4> kUsualHeader = {1, 0x1b, 0x03, 0x3b};
  constexpr std::size_t kHeaderSize = 12;
  const auto segment = std::ranges::find(file.segments(), PT_GNU_EH_FRAME, &GElf_Phdr::p_type);
  if (segment == file.segments().end()) return;
  base_ = segment->p_vaddr;
  const Bytes bytes = file.read_at_address(base_, segment->p_filesz);
  if (bytes.size() < kHeaderSize + sizeof(Entry) ||
      !std::equal(kUsualHeader.begin(), kUsualHeader.end(), bytes.begin()))
    return;
  entries_.resize((bytes.size() - kHeaderSize) / sizeof(Entry));
  std::memcpy(entries_.data(), &bytes[kHeaderSize], entries_.size() * sizeof(Entry));
}

std::optional<FunctionTable::Function> FunctionTable::before(std::uint64_t address) const {
  const auto next = std::ranges::upper_bound(entries_, address, {},
                                             [&](Entry entry) { return base_ + entry.start; });
  if (next == entries_.begin()) return std::nullopt;
  // A description has a length, a link, the function's start and then its size.
  constexpr std::size_t kSizeOffset = 12;
  std::uint32_t size = 0;
  std::ranges::copy(file_.read_at_address(base_ + next[-1].description + kSizeOffset, sizeof size),
                    reinterpret_cast<std::uint8_t*>(&size));
  return Function{base_ + next[-1].start, base_ + next[-1].start + size};
}

}  // namespace mvx
