// What the compiler expects of a C library.
#include <cstddef>
#include <cstdint>

extern "C" {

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
  if (reinterpret_cast<std::uintptr_t>(to) - reinterpret_cast<std::uintptr_t>(from) >= size)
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
