// Stores to a shared mapping of a file, and reads the file back. It also stores an address, which
// differs between variants and which the release does not compare.
#include <fcntl.h>
#include <sys/mman.h>

#include "check.h"

struct Ledger {
  int balance;
  const void* address;
};

int main(void) {
  const int file = open("ledger", O_RDWR | O_CREAT | O_TRUNC, 0600);
  CHECK(file >= 0 && ftruncate(file, kPageSize) == 0);
  struct Ledger* ledger = mmap(NULL, kPageSize, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  CHECK(ledger != MAP_FAILED);
  ledger->address = ledger;
  for (int round = 0; round < kRounds; ++round) {
    ledger->balance += 100;
    CHECK(msync(ledger, kPageSize, MS_SYNC) == 0);
    int balance = 0;
    CHECK(pread(file, &balance, sizeof balance, 0) == sizeof balance);
    ++balance;
    CHECK(pwrite(file, &balance, sizeof balance, 0) == sizeof balance);
    dprintf(STDOUT_FILENO, "balance %d\n", ledger->balance);
  }
  CHECK(munmap(ledger, kPageSize) == 0);
}
