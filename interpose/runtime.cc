// What the compiler expects of a C library, and the relocation that a dynamic linker would do.
#include <elf.h>

#include <cstddef>
#include <cstdint>

#include "interpose/handler.h"
#include "interpose/kernel.h"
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

void* memcpy(void* to, const void* from, std::size_t size) {
  void* cursor = to;
  asm volatile("rep movsb" : "+D"(cursor), "+S"(from), "+c"(size) : : "memory");
  return to;
}

void* memset(void* to, int value, std::size_t size) {
  void* cursor = to;
  asm volatile("rep stosb" : "+D"(cursor), "+c"(size) : "a"(value) : "memory");
  return to;
}

// The loops below go through volatile pointers, or the compiler would turn each into a call to
// the very function that it is in.

void* memmove(void* to, const void* from, std::size_t size) {
  if (interpose::address_of(to) - interpose::address_of(from) >= size)
    return memcpy(to, from, size);
  using Word [[gnu::may_alias, gnu::aligned(1)]] = std::uint64_t;
  auto* target = static_cast<volatile char*>(to);
  const auto* source = static_cast<const char*>(from);
  while (size >= sizeof(Word)) {
    size -= sizeof(Word);
    *reinterpret_cast<volatile Word*>(target + size) =
        *reinterpret_cast<const Word*>(source + size);
  }
  while (size-- != 0) target[size] = source[size];
  return to;
}

int memcmp(const void* left, const void* right, std::size_t size) {
  const auto* a = static_cast<const volatile unsigned char*>(left);
  const auto* b = static_cast<const unsigned char*>(right);
  for (std::size_t i = 0; i < size; ++i) {
    if (const int difference = a[i] - b[i]; difference != 0) return difference;
  }
  return 0;
}

// The C++ headers declare memchr with overloads, so it is defined under another name.
void* mvx_memchr(const void* data, int value, std::size_t size) asm("memchr");
void* mvx_memchr(const void* data, int value, std::size_t size) {
  const auto* bytes = static_cast<const volatile unsigned char*>(data);
  for (std::size_t i = 0; i < size; ++i) {
    if (bytes[i] == static_cast<unsigned char>(value)) return const_cast<unsigned char*>(bytes + i);
  }
  return nullptr;
}

std::size_t strlen(const char* text) {
  std::size_t size = 0;
  while (static_cast<const volatile char*>(text)[size] != '\0') ++size;
  return size;
}

}  // extern "C"
