// The relocation that a dynamic linker would do.
#include <elf.h>

#include <cstddef>
#include <cstdint>

#include "interpose/thread.h"

extern "C" {

[[gnu::visibility("hidden")]] extern const Elf64_Dyn _DYNAMIC[];
[[gnu::visibility("hidden")]] extern char __ehdr_start[];

// Called by _start, on the stack that the kernel made.
[[noreturn]] void mvx_main(const std::uint64_t* stack) {
  const auto base = reinterpret_cast<std::uintptr_t>(__ehdr_start);
  const Elf64_Rela* relocations = nullptr;
  std::size_t count = 0;
  for (const Elf64_Dyn* entry = _DYNAMIC; entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == DT_RELA) {
      relocations = reinterpret_cast<const Elf64_Rela*>(base + entry->d_un.d_ptr);
    }
    if (entry->d_tag == DT_RELASZ) count = entry->d_un.d_val / sizeof(Elf64_Rela);
  }
  // A static PIE without ifuncs or TLS has only R_X86_64_RELATIVE.
  for (std::size_t i = 0; relocations != nullptr && i < count; ++i) {
    *reinterpret_cast<std::uint64_t*>(base + relocations[i].r_offset) =
        base + relocations[i].r_addend;
  }
  interpose::start_first_thread(stack);
}

}  // extern "C"
