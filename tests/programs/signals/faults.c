// Each kind of fault reaches its handler with the kernel's description, or else ends the process.
#include <setjmp.h>

#include "tests/programs/support/children.h"
#include "tests/programs/support/io.h"
#include "tests/programs/support/memory.h"
#include "tests/programs/support/signals.h"

static sigjmp_buf recovery;

HANDLER(Describe) {
  Say("signal %d, code %d", signal, info->si_code);
  siglongjmp(recovery, 1);
}

static void IllegalInstruction(void) { __asm__ volatile("ud2"); }
static void Breakpoint(void) { __asm__ volatile("int3"); }
static void DivideByZero(void) { __asm__ volatile("div %0" : : "c"(0) : "rax", "rdx"); }

// This raises the same exception as a trapped RDTSC or CPUID.
static void PrivilegedInstruction(void) { __asm__ volatile("hlt"); }

static void ReadPastEndOfFile(void) {
  const int fd = CreateFile("empty", 0600, "");
  const volatile char* page = mmap(NULL, kPageSize, PROT_READ, MAP_PRIVATE, fd, 0);
  CHECK(page != MAP_FAILED);
  (void)*page;
}

static void Expect(int signal, void (*fault)(void)) {
  ExpectDeath(Spawn(fault), signal);
  Handle(signal, Describe, SA_RESETHAND);
  if (sigsetjmp(recovery, 1) == 0) {
    fault();
    CHECK(!"it faults");
  }
}

int main(void) {
  Expect(SIGILL, IllegalInstruction);
  Expect(SIGTRAP, Breakpoint);
  Expect(SIGFPE, DivideByZero);
  Expect(SIGSEGV, PrivilegedInstruction);
  Expect(SIGBUS, ReadPastEndOfFile);
  return 0;
}
