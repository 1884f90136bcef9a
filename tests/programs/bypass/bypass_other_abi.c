// Calls that the monitor might take for others than the kernel does.
#include <sys/personality.h>

#include "tests/programs/support/bypass.h"

enum { kAllocateKey32 = 381, kX32 = 1 << 30, kCode32 = 0x23 };

static void UpperBits(void) {
  ThroughIf(syscall(SYS_pkey_alloc | 1L << 32, 0, 0) > 0 ||
            syscall(SYS_pkey_alloc | kX32, 0, 0) > 0);
}

static void UpperBitsOfArgument(void) {
  syscall(SYS_personality, READ_IMPLIES_EXEC | -(1L << 32));
  ThroughIf((personality(0xffffffff) & READ_IMPLIES_EXEC) != 0);
}

static void OldInterrupt(void) {
  int result = kAllocateKey32;
  __asm__ volatile("int $0x80" : "+a"(result) : "b"(0), "c"(0) : "r8", "r9", "r10", "r11");
  ThroughIf(result > 0);
}

// A handler that returned into the monitor in this mode would get to the low half of that address.
// The code there goes back to 64-bit mode.
static void OldMode(void) {
  const struct Monitor monitor = FindMonitor();
  const size_t size = monitor.size + kPageSize;
  char* low = mmap((void*)((uintptr_t)monitor.start & UINT32_MAX), size, kReadWrite,
                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
  if (low == MAP_FAILED) return;
  memset(low, 0x90, size);
  char* end = low + monitor.size;
  const struct __attribute__((packed)) {
    uint8_t jump;
    uint32_t place;
    uint16_t segment;
    uint8_t load[2];
    void (*function)(void);
    uint8_t go[2], invalid[2];
  } code = {0xea, (uintptr_t)end + 7, 0x33, {0x48, 0xb8}, ReadSecret, {0xff, 0xe0}, {0x0f, 0x0b}};
  memcpy(end, &code, sizeof code);
  CHECK(mprotect(low, size, kCode) == 0);
  const uint32_t target[] = {(uintptr_t)end + sizeof code - sizeof code.invalid, kCode32};
  __asm__ volatile("ljmpl *%0" : : "m"(target));
}

WAYS({"upper bits", UpperBits}, {"upper bits of an argument", UpperBitsOfArgument},
     {"int 0x80", OldInterrupt}, {"32-bit mode", OldMode})
