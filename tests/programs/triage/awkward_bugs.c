// Bugs whose place is hard to tell. The first word on stdin picks one.
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

// NOLINTBEGIN(clang-analyzer-*,bugprone-*): each function is to have its bug.
#define APART __attribute__((noipa)) static

APART void* Hidden(void* pointer) { return pointer; }

// These two go through a buffer of the program's own, and then through that of stdio.
static char reply[256];
APART void Append(const char* text) { strncat(reply, text, sizeof reply - strlen(reply) - 1); }
APART void first_through_buffers(void) {
  char text[32];
  snprintf(text, sizeof text, "id=%p ", malloc(1));
  Append(text);
}
APART void second_through_buffers(void) {
  char text[32];
  snprintf(text, sizeof text, "id=%p ", malloc(1));
  Append(text);
}

APART void Log(const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vprintf(format, arguments);
  va_end(arguments);
}
APART void first_through_log(void) { Log("%p\n", malloc(1)); }
APART void second_through_log(void) { Log("%p\n", malloc(1)); }

__attribute__((noreturn)) APART void Die(void) { abort(); }
APART void first_through_die(void) {
  if (Hidden(NULL) == NULL) Die();
}
APART void second_through_die(void) {
  if (Hidden(NULL) == NULL) Die();
}

APART void low_bits_of_heap(void) { printf("%u\n", (unsigned)((uintptr_t)malloc(1) & 0xffff)); }
APART void low_bits_of_code(void) { printf("%x\n", (unsigned)(uintptr_t)low_bits_of_code); }
APART void hash_of_address(void) { printf("%u\n", (unsigned)((uintptr_t)malloc(1) % 1000003 * 7)); }

// The overwritten byte still leads into the block, but to another place in each variant.
APART void overwrite_low_byte(void) {
  char* block = malloc(1024);
  for (int i = 0; i < 1024; ++i) block[i] = (char)('a' + i % 26);
  char* volatile cursor = block + 512;
  *(volatile char*)&cursor = 0;
  printf("%.8s\n", cursor);
}

APART void send_padding(void) {
  struct Record {
    char tag;
    uint64_t value;
  }* record = Hidden(malloc(sizeof *record));
  record->tag = 'r';
  record->value = 1;
  fwrite(record, sizeof *record, 1, stdout);
}
APART void leak_after_padding(void) {
  send_padding();
  printf("%p\n", malloc(1));
}

APART void branch_on_uninitialised(void) {
  const char* flag = Hidden(malloc(4000));
  puts(flag[3000] != 0 ? "set" : "clear");
}

APART void follow_null(void) { *(volatile int*)Hidden(NULL) = 1; }
APART void null_by_one_way(void) {
  follow_null();
  puts("one");
}
APART void null_by_another(void) {
  follow_null();
  puts("another");
}
APART void follow_other_null(void) { *(volatile int*)Hidden(NULL) = 2; }

static void RaiseAgain(int number) {
  signal(number, SIG_DFL);
  raise(number);
}
static void Leave(int number) { _exit(number); }
APART void null_raised_again(void) {
  signal(SIGSEGV, RaiseAgain);
  follow_null();
}
APART void null_then_exit(void) {
  signal(SIGSEGV, Leave);
  follow_null();
}
APART void null_in_child(void) {
  if (fork() == 0) follow_null();
  wait(NULL);
}
static void* FollowNull(void* argument) {
  follow_null();
  return argument;
}
APART void null_in_thread(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, FollowNull, NULL);
  pthread_join(thread, NULL);
}

// Only a follower's new block has any bit set.
APART void crash_apart(void) {
  const char* flag = Hidden(malloc(4000));
  flag[3000] != 0 ? follow_null() : follow_other_null();
}

APART int Descend(int depth);
APART int recurse_deeply(int depth) { return Descend(depth + 1) * 3 + (Hidden(&depth) != NULL); }
APART int Descend(int depth) {
  return depth < 0 ? 0 : recurse_deeply(depth + 1) + (Hidden(&depth) != NULL);
}
APART void exhaust_stack(void) { printf("%d\n", Descend(0)); }

APART void divide_by_zero(void) { printf("%d\n", getpid() / (int)(intptr_t)Hidden(NULL)); }

APART void sleep_for_ever(void) {
  for (;;) pause();
}
APART void flood_for_ever(void) {
  for (;;) puts("flood");
}
// NOLINTEND(clang-analyzer-*,bugprone-*)

#define ROW(function) {#function, function}
static const struct {
  const char* name;
  void (*run)(void);
} kBugs[] = {ROW(first_through_buffers),
             ROW(second_through_buffers),
             ROW(first_through_log),
             ROW(second_through_log),
             ROW(first_through_die),
             ROW(second_through_die),
             ROW(low_bits_of_heap),
             ROW(low_bits_of_code),
             ROW(hash_of_address),
             ROW(overwrite_low_byte),
             ROW(send_padding),
             ROW(leak_after_padding),
             ROW(branch_on_uninitialised),
             ROW(null_by_one_way),
             ROW(null_by_another),
             ROW(null_raised_again),
             ROW(null_then_exit),
             ROW(null_in_child),
             ROW(null_in_thread),
             ROW(crash_apart),
             ROW(exhaust_stack),
             ROW(divide_by_zero),
             ROW(sleep_for_ever),
             ROW(flood_for_ever)};

int main(void) {
  char word[64] = "";
  if (scanf("%63s", word) != 1) return 0;
  for (size_t i = 0; i < sizeof kBugs / sizeof kBugs[0]; ++i) {
    if (strcmp(word, kBugs[i].name) == 0) kBugs[i].run();
  }
  puts(reply);
  return 0;
}
