// A heap pointer that a process sends itself through a pipe, as libuv does, comes back usable.
#include "tests/programs/support/signals.h"
#include "tests/programs/support/threads.h"

struct Message {
  char* text;
  long number;
};

static struct Pipe loop;
static char* text;

THREAD(Send) {
  const struct Message message = {text, (intptr_t)argument};
  CHECK(write(loop.writer, &message, sizeof message) == sizeof message);
  return NULL;
}

HANDLER(SendFromHandler) { Send((void*)2); }

int main(void) {
  loop = MakePipe(0);
  Handle(SIGUSR1, SendFromHandler, 0);
  for (int round = 0; round < kRounds; ++round) {
    CHECK(asprintf(&text, "round %d", round) > 0);
    Send((void*)0);
    Join(Start(Send, (void*)1));
    CHECK(raise(SIGUSR1) == 0);

    struct Message messages[3];
    CHECK(read(loop.reader, messages, sizeof messages) == sizeof messages);
    for (size_t i = 0; i < COUNT_OF(messages); ++i) {
      CHECK(messages[i].text == text);
      Say("%s, message %ld", messages[i].text, messages[i].number);
    }
  }
  return 0;
}
