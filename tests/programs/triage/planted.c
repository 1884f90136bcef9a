// A target with twelve bugs. The first byte of the file that it is given picks one, and the next
// eight vary it. Any other input is harmless. With a second argument, all are.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// NOLINTBEGIN(clang-analyzer-*,bugprone-*): each function is to have its bug.
#define BUG __attribute__((noipa, no_stack_protector)) static void

// Hides a value from the compiler.
__attribute__((noipa)) static void* Pointer(uintptr_t address) { return (void*)address; }

// Half of these are canonical, and so fault in another way than the rest.
static inline uintptr_t Wild(uint64_t value) {
  return value % 2 == 0 ? 0x4100000000000000 | value : 0x700000000 + value % 0x100000;
}

BUG jump_wild(uint64_t value) { ((void (*)(void))Pointer(Wild(value)))(); }

BUG smash_stack(uint64_t value) {
  static uintptr_t words[16];
  for (size_t i = 0; i < 16; ++i) words[i] = Wild(value);
  char name[16];
  // It ends with the return address.
  const size_t size = (char*)__builtin_frame_address(0) + 16 - name;
  memcpy(Pointer((uintptr_t)name), words, (uintptr_t)Pointer(size));
}

BUG write_wild(uint64_t value) { *(volatile int*)Pointer(Wild(value)) = 1; }
BUG read_wild(uint64_t value) { printf("%d\n", *(volatile int*)Pointer(Wild(value))); }
BUG write_null(uint64_t value) { *(volatile char*)Pointer(value % 64) = 1; }
BUG leak_code(uint64_t value) { printf("%*s%p\n", (int)(value % 50), "", (void*)leak_code); }
BUG leak_heap(uint64_t value) { printf("%p\n", malloc(1 + value % 300000)); }

BUG leak_stack(uint64_t value) {
  const struct {
    uint64_t value;
    const void* self;
  } record = {value, &value};
  fwrite(&record, sizeof record, 1, stdout);
}

BUG use_freed(uint64_t value) {
  char* block = calloc(1, 64 + value % 64);
  const char* stale = Pointer((uintptr_t)block);
  free(block);
  fwrite(stale + 24, 1, 16, stdout);
}

BUG send_uninitialised(uint64_t value) {
  fwrite(Pointer((uintptr_t)malloc(100 + value % 64)), 1, 32, stdout);
}

BUG fail_check(uint64_t value) {
  if (value != 1) abort();
}

__attribute__((noipa)) static uint64_t Mix(uint64_t value) {
  for (int i = 0; i < 100; ++i) value = value * 6364136223846793005 + 1;
  return value;
}

BUG loop_for_ever(uint64_t value) {
  for (;;) value = Mix(value);
}
// NOLINTEND(clang-analyzer-*,bugprone-*)

int main(int argc, char** argv) {
  FILE* file = argc > 1 ? fopen(argv[1], "r") : stdin;
  if (file == NULL) return 2;
  const int choice = argc > 2 ? EOF : fgetc(file);
  uint64_t value = 0;
  printf("%zu more bytes\n", fread(&value, 1, sizeof value, file));
  switch (choice) {
      // clang-format off
    case 'j': jump_wild(value); break;
    case 'o': smash_stack(value); break;
    case 'w': write_wild(value); break;
    case 'r': read_wild(value); break;
    case 'n': write_null(value); break;
    case 'c': leak_code(value); break;
    case 'h': leak_heap(value); break;
    case 's': leak_stack(value); break;
    case 'f': use_freed(value); break;
    case 'u': send_uninitialised(value); break;
    case 'a': fail_check(value); break;
    case 't': loop_for_ever(value); break;
    default: break;
      // clang-format on
  }
  puts("done");
  return 0;
}
