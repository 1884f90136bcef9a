// A request that nobody knows fails, and the program goes on.
#include <sys/ioctl.h>
#include <sys/prctl.h>

#include "tests/programs/support/io.h"

int main(void) {
  const struct Pipe channel = MakePipe(0);
  for (int round = 0; round < kRounds; ++round) {
    int value = 0;
    CHECK_FAILS(ioctl(channel.reader, _IOWR(0xee, 0xee, int), &value), ENOTTY);
    CHECK_FAILS(ioctl(channel.reader, _IO(0xee, 0xee), &value), ENOTTY);
    CHECK_FAILS(fcntl(channel.reader, 54321, &value), EINVAL);
    CHECK_FAILS(prctl(54321, &value, 0L, 0L, 0L), EINVAL);

    SendByte(channel.writer);
    CHECK(ioctl(channel.reader, FIONREAD, &value) == 0);
    Say("FIONREAD still works: %d", value);
  }
  return 0;
}
