// Each System V message arrives once, and can be picked by type. The argument is the queue's key.
#include <stdlib.h>
#include <sys/msg.h>

#include "tests/programs/support/children.h"

struct Message {
  long type;
  char text[32];
};

static int id;

static void SendAll(void) {
  for (long type = 1; type <= kRounds; ++type) {
    struct Message message = {.type = type};
    const int length = snprintf(message.text, sizeof message.text, "message %ld", type);
    CHECK(msgsnd(id, &message, length, 0) == 0);
  }
}

int main(int argc, char** argv) {
  CHECK(argc == 2);
  id = msgget((key_t)strtol(argv[1], NULL, 10), IPC_CREAT | IPC_EXCL | 0600);
  CHECK(id >= 0);
  const pid_t child = Spawn(SendAll);
  struct Message message;
  for (long type = kRounds; type > 0; --type) {
    CHECK_FAILS(msgrcv(id, &message, 1, type, 0), E2BIG);
    const ssize_t length = msgrcv(id, &message, sizeof message.text, type, 0);
    struct msqid_ds status;
    CHECK(length > 0 && msgctl(id, IPC_STAT, &status) == 0);
    Say("type %ld: %.*s, %lu left", message.type, (int)length, message.text, status.msg_qnum);
  }
  ExpectExit(child, 0);
  CHECK_FAILS(msgrcv(id, &message, sizeof message.text, 0, IPC_NOWAIT), ENOMSG);
  CHECK(msgctl(id, IPC_RMID, NULL) == 0);
  return 0;
}
