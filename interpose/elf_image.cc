#include "interpose/elf_image.h"

#include <sys/mman.h>

#include <algorithm>

namespace interpose {

ElfKind classify(const Elf64_Ehdr& header) {
  if (__builtin_memcmp(header.e_ident, ELFMAG, SELFMAG) != 0) return ElfKind::kNotElf;
  if (header.e_ident[EI_CLASS] == ELFCLASS32) return ElfKind::k32Bit;
  const bool supported =
      header.e_machine == EM_X86_64 && (header.e_type == ET_EXEC || header.e_type == ET_DYN) &&
      header.e_phentsize == sizeof(Elf64_Phdr) && header.e_phnum <= ElfHeaders::kMaxSegments;
  return supported ? ElfKind::kSupported : ElfKind::kOther;
}

const Elf64_Phdr* ElfHeaders::find(std::uint32_t type) const {
  const auto found = std::ranges::find(segments(), type, &Elf64_Phdr::p_type);
  return found != segments().end() ? &*found : nullptr;
}

bool ElfHeaders::segments_are_sound() const {
  const auto is_sound = [](const Elf64_Phdr& segment) {
    return segment.p_type != PT_LOAD ||
           (segment.p_filesz <= segment.p_memsz && segment.p_memsz <= kAddressLimit &&
            segment.p_vaddr <= kAddressLimit - segment.p_memsz &&
            (segment.p_filesz == 0 || (segment.p_vaddr - segment.p_offset) % kPageSize == 0));
  };
  return find(PT_LOAD) != nullptr && std::ranges::all_of(segments(), is_sound);
}

Range ElfHeaders::extent() const {
  Range extent{kAddressLimit, 0};
  for (const Elf64_Phdr& segment : segments()) {
    if (segment.p_type != PT_LOAD) continue;
    const Range pages = pages_of(segment.p_vaddr, segment.p_memsz);
    extent = {std::min(extent.start, pages.start), std::max(extent.end, pages.end)};
  }
  return extent;
}

Address ElfHeaders::program_headers_address() const {
  for (const Elf64_Phdr& segment : segments()) {
    if (segment.p_type == PT_LOAD && file.e_phoff - segment.p_offset < segment.p_filesz) {
      return segment.p_vaddr + (file.e_phoff - segment.p_offset);
    }
  }
  return 0;
}

SegmentPlan plan_segment(const Elf64_Phdr& segment, Address bias) {
  const Address start = bias + segment.p_vaddr;
  SegmentPlan plan;
  plan.protection = ((segment.p_flags & PF_R) != 0 ? PROT_READ : 0) |
                    ((segment.p_flags & PF_W) != 0 ? PROT_WRITE : 0) |
                    ((segment.p_flags & PF_X) != 0 ? PROT_EXEC : 0);
  plan.anonymous = pages_of(start, segment.p_memsz);
  if (segment.p_filesz == 0) return plan;
  plan.from_file = pages_of(start, segment.p_filesz);
  plan.offset = align_down(segment.p_offset);
  plan.anonymous.start = plan.from_file.end;
  if (segment.p_memsz > segment.p_filesz && (segment.p_flags & PF_W) != 0) {
    plan.cleared = {start + segment.p_filesz, plan.from_file.end};
  }
  return plan;
}

}  // namespace interpose
