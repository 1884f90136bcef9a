// A program finds what the kernel and its loader should have set up. Built in every way of linking.
#include <elf.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <time.h>

#include "tests/programs/support/children.h"
#include "tests/programs/support/io.h"
#include "tests/programs/support/signals.h"
#include "tests/programs/support/sites.h"

extern const Elf64_Ehdr __ehdr_start;
extern char _start[];

static _Thread_local volatile int thread_local_value = 7;
static volatile char zeroed[3 * kPageSize];
static volatile sig_atomic_t handled;
static int constructed;

__attribute__((constructor)) static void Construct(void) { constructed = getpid(); }

HANDLER(Count) { ++handled; }

static void CheckImage(void) {
  CHECK(constructed == getpid());
  CHECK(thread_local_value == 7);
  for (size_t i = 0; i < sizeof zeroed; ++i) CHECK(zeroed[i] == 0);
}

static void CheckAuxiliaryVector(const char* name) {
  CHECK(getauxval(AT_PAGESZ) == kPageSize);
  CHECK(getauxval(AT_ENTRY) == (uintptr_t)_start);
  CHECK(getauxval(AT_PHDR) == (uintptr_t)&__ehdr_start + __ehdr_start.e_phoff);
  CHECK(getauxval(AT_PHNUM) == __ehdr_start.e_phnum);
  CHECK(getauxval(AT_UID) == getuid() && getauxval(AT_SECURE) == 0);
  CHECK(strcmp((const char*)getauxval(AT_EXECFN), name) == 0);
  CompareBetweenVariants((const void*)getauxval(AT_RANDOM), 16);
}

static void UseLibc(void) {
  for (int round = 0; round < kRounds; ++round) {
    struct timespec now;
    CHECK(clock_gettime(CLOCK_REALTIME, &now) == 0);
    CompareBetweenVariants(&now, sizeof now);
    CHECK(raise(SIGUSR1) == 0);
  }
  UseNewSites();
}

int main(int argc, char** argv) {
  CheckImage();
  CheckAuxiliaryVector(argv[0]);
  Handle(SIGUSR1, Count, 0);
  ExpectExit(Spawn(UseLibc), 0);
  UseLibc();
  Say("%s, %d signals", __ehdr_start.e_type == ET_EXEC ? "fixed address" : "relocatable", handled);
  Say("%s", getauxval(AT_BASE) != 0 ? "dynamic" : "static");
  for (int i = 1; i < argc; ++i) Say("argument [%s]", argv[i]);
  return 0;
}
