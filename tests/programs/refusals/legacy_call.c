// Tries to close a descriptor through `int 0x80`, and says what happened.
#include <fcntl.h>

#include "tests/programs/support/check.h"

enum { kLegacyClose = 6 };

int main(void) {
  for (int round = 0; round < kRounds; ++round) {
    const int fd = dup(STDOUT_FILENO);
    int result = kLegacyClose;
    __asm__ volatile("int $0x80" : "+a"(result) : "b"(fd) : "r8", "r9", "r10", "r11", "memory");
    Say("%s, %s", result == -ENOSYS ? "ENOSYS" : "ran", close(fd) == 0 ? "still open" : "closed");
  }
  return 0;
}
