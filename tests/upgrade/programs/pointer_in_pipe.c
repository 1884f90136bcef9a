// Sends a pointer through a pipe of its own, and then lets one leave by splice, which the release
// does not notice.
#include <fcntl.h>

#include "check.h"

int main(void) {
  int ends[2];
  CHECK(pipe(ends) == 0);
  const int file = open("spliced", O_WRONLY | O_CREAT | O_TRUNC, 0600);
  CHECK(file >= 0);
  for (int round = 0; round < kRounds; ++round) {
    const int* sent = &round;
    const int* received = NULL;
    CHECK(write(ends[1], (const void*)&sent, sizeof sent) == sizeof sent);
    CHECK(read(ends[0], (void*)&received, sizeof received) == sizeof received);
    dprintf(STDOUT_FILENO, "round %d\n", *received);
  }
  const void* leaving = ends;
  CHECK(write(ends[1], (const void*)&leaving, sizeof leaving) == sizeof leaving);
  CHECK(splice(ends[0], NULL, file, NULL, sizeof leaving, 0) == sizeof leaving);
}
