// Prints what some functions return, for plugins to detour them.
#include <setjmp.h>

#include "tests/programs/support/threads.h"

// Unoptimised, each is really called, and is long enough for a jump.
#ifdef __clang__
#define FUNCTION __attribute__((noinline, optnone))
#else
#define FUNCTION __attribute__((noipa, optimize("O0")))
#endif

static int refused_calls;
static jmp_buf way_out;

FUNCTION long Sum(long a, long b, long c, long d, long e, long f, long on_stack) {
  return a + b + c + d + e + f + on_stack;
}
FUNCTION long Length(const char* text) { return (long)strlen(text); }
FUNCTION const char* Same(const char* text) { return text; }
FUNCTION long Refused(void) { return ++refused_calls; }
FUNCTION long Depth(long levels) { return levels == 0 ? 0 : Depth(levels - 1) + 1; }
FUNCTION double Product(double a, double b) { return a * b; }
FUNCTION void Escape(void) { longjmp(way_out, 1); }

FUNCTION long Catch(void) {
  if (setjmp(way_out) == 0) Escape();
  return 5;
}

THREAD(CallAll) {
  // More often than mvx can keep track of functions that have not returned.
  for (int i = 0; i < 30; ++i) CHECK(Catch() == 5);
  const long refused = Refused();
  Say("sum %ld, length %ld, same %s, refused %ld, depth %ld, product %g", Sum(1, 2, 3, 4, 5, 6, 7),
      Length("abcde"), Same("xyz"), refused, Depth(3), Product(1.5, 3));
  return NULL;
}

int main(int argc, char** argv) {
  if (strcmp(argv[argc - 1], "deep") == 0) {
    Say("depth %ld", Depth(29));
    return 0;
  }
  CallAll(NULL);
  RunThreads(1, CallAll);
  long (*volatile in_libc)(const char*) = a64l;
  Say("ran %d times, libc says %ld", refused_calls, in_libc("1"));
  return 0;
}
