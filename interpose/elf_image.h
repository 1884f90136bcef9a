// What the kernel would make of an ELF file's headers.
#pragma once

#include <elf.h>

#include <cstddef>
#include <span>

#include "interpose/kernel.h"

namespace interpose {

enum class ElfKind { kNotElf, kSupported, k32Bit, kOther };

ElfKind classify(const Elf64_Ehdr& header);

struct ElfHeaders {
  static constexpr std::size_t kMaxSegments = 128;

  Elf64_Ehdr file;
  Elf64_Phdr storage[kMaxSegments];

  // `read(buffer, size, offset)` is pread. Returns false unless the file can be loaded.
  template <typename Read>
  bool read_with(Read read) {
    if (read(&file, sizeof file, 0) != sizeof file || classify(file) != ElfKind::kSupported) {
      return false;
    }
    const auto size = static_cast<long>(segments().size_bytes());
    return read(storage, size, file.e_phoff) == size && segments_are_sound();
  }

  std::span<const Elf64_Phdr> segments() const { return {storage, file.e_phnum}; }
  const Elf64_Phdr* find(std::uint32_t type) const;
  bool segments_are_sound() const;
  // The pages that the loadable segments span, at their own addresses.
  Range extent() const;
  Address program_headers_address() const;
};

// How to map one loadable segment.
struct SegmentPlan {
  Range from_file;
  std::uint64_t offset = 0;
  Range cleared;    // The rest of the last page that comes from the file.
  Range anonymous;  // Whole pages beyond it.
  int protection = 0;
};

SegmentPlan plan_segment(const Elf64_Phdr& segment, Address bias);

}  // namespace interpose
