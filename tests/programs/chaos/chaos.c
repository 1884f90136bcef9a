// `chaos run SEED` makes a random mix of calls, threads, processes and signals. What it prints and
// logs depends only on the seed. Numbers in its arguments are hexadecimal.
//
// It runs in phases. Each starts some workers, prints "checkpoint" and waits for the next letter of
// the alphabet on stdin. A worker logs a fixed number of steps, and then takes more, which only
// check themselves, until the phase ends.
#include <poll.h>

#include "tests/programs/chaos/steps.h"

enum {
  kMostWorkers = 3,
  // It divides a page, so not even SIGKILL tears a line.
  kLineSize = 64,
};

struct Worker {
  Dice dice;
  // Becomes readable when the phase ends.
  int gate;
  pthread_t thread;
  // 0 for a thread.
  pid_t process;
};

static int OpenToAppend(const char* path) {
  const int fd = open(path, O_WRONLY | O_CREAT | O_APPEND, 0644);
  CHECK(fd >= 0);
  return fd;
}

// Each step adds a line to a log of this caller's, and to one that all share.
static uint64_t TakeLoggedSteps(Dice* dice) {
  const uint64_t id = Roll(dice);
  const int own = OpenToAppend(Name("log-", id).text);
  const int common = OpenToAppend("common");
  uint64_t digest = 0;
  for (int step = 0, steps = Between(dice, 3, 12); step < steps; ++step) {
    digest = digest * 31 + TakeStep(dice);
    char line[kLineSize + 1];
    CHECK(snprintf(line, sizeof line, "%016lx %29d %016lx\n", id, step, digest) == kLineSize);
    CHECK(write(own, line, kLineSize) == kLineSize);
    CHECK(write(common, line, kLineSize) == kLineSize);
  }
  Close(own);
  Close(common);
  return digest;
}

static void* Work(void* argument) {
  struct Worker* worker = argument;
  TakeLoggedSteps(&worker->dice);

  const struct Text name = Name("tally-", Roll(&worker->dice));
  const int tally = OpenToAppend(name.text);
  struct pollfd gate = {.fd = worker->gate, .events = POLLIN};
  // The pauses grow, so that a joining follower can catch up even on a busy machine.
  for (off_t steps = 1; poll(&gate, 1, 2 + (int)(steps / 8)) != 1; ++steps) {
    TakeStep(&worker->dice);
    SendByte(tally);
    CHECK(lseek(tally, 0, SEEK_END) == steps);
  }
  Close(tally);
  CHECK(unlink(name.text) == 0);
  return NULL;
}

HANDLER(OnTick) {}

// Half of the time, a timer interrupts whatever the process does.
static void ChooseTicking(Dice* dice) {
  Handle(SIGALRM, OnTick, Between(dice, 0, 1) ? SA_RESTART : 0);
  ChangeMask(SIG_UNBLOCK, SIGALRM);
  (Between(dice, 0, 1) ? StartTicking : StopTicking)(ITIMER_REAL);
}

__attribute__((noreturn)) static void Become(const char* role, Dice dice, int number) {
  // The timer goes on, and its handler does not.
  ChangeMask(SIG_BLOCK, SIGALRM);
  execl(program_invocation_name, program_invocation_name, role, Name("", dice).text,
        Name("", number).text, NULL);
  Fail(__FILE__, __LINE__, "execl");
}

__attribute__((noreturn)) static void WorkAsProcess(Dice dice, int gate) {
  ChooseTicking(&dice);
  struct Worker second = {.dice = Roll(&dice), .gate = gate};
  const bool has_second = Between(&dice, 0, 2) == 0;
  if (has_second) second.thread = Start(Work, &second);
  Work(&(struct Worker){.dice = dice, .gate = gate});
  if (has_second) Join(second.thread);
  _exit(0);
}

static void StartWorker(struct Worker* worker, Dice* dice, int gate) {
  *worker = (struct Worker){.dice = Roll(dice), .gate = gate};
  const int kind = Between(dice, 0, 3);
  if (kind < 2) {
    worker->thread = Start(Work, worker);
  } else if ((worker->process = Fork()) == 0) {
    if (kind == 2) Become("work", worker->dice, gate);
    WorkAsProcess(worker->dice, gate);
  }
}

static void RunPhase(Dice* dice, int phase) {
  ChooseTicking(dice);
  const struct Pipe gate = MakePipe(0);
  struct Worker workers[kMostWorkers];
  const int count = Between(dice, 2, kMostWorkers);
  for (int i = 0; i < count; ++i) StartWorker(&workers[i], dice, gate.reader);

  Say("checkpoint");
  char letter = 0;
  CHECK(DESPITE_SIGNALS(read(STDIN_FILENO, &letter, 1)) == 1 && letter == 'a' + phase);
  Say("phase %d: %016lx", phase, TakeLoggedSteps(dice));

  SendByte(gate.writer);
  for (int i = 0; i < count; ++i) {
    if (workers[i].process != 0) {
      ExpectExit(workers[i].process, 0);
    } else {
      Join(workers[i].thread);
    }
  }
  Close(gate.reader);
  Close(gate.writer);
}

int main(int argc, char** argv) {
  CHECK(argc >= 3);
  Dice dice = strtoull(argv[2], NULL, 16);
  const int number = argc > 3 ? (int)strtol(argv[3], NULL, 16) : 0;
  if (strcmp(argv[1], "exit") == 0) return (int)dice;
  PrepareSteps();
  if (strcmp(argv[1], "work") == 0) WorkAsProcess(dice, number);

  for (int phase = number;; ++phase) {
    RunPhase(&dice, phase);
    if (phase >= Between(&dice, 1, 2)) break;
    if (Between(&dice, 0, 2) == 0) Become("run", dice, phase + 1);
  }
  Say("finished");
  // Neither the status of a failed check nor one of mvx's.
  return Between(&dice, 2, 100);
}
