// Its new build does the harm that the argument names. The file `precious` must exist.
#include <sys/stat.h>

#include "tests/programs/support/builds.h"
#include "tests/programs/support/io.h"
#include "tests/programs/support/memory.h"

static void Store(const char* text) { CHECK(close(CreateFile("stored", 0644, text)) == 0); }

static void SentByte(bool harm) { Say("the answer is %d", harm ? 43 : 42); }
static void StoredByte(bool harm) { Store(harm ? "abd" : "abc"); }
static void MoreBytes(bool harm) { Store(harm ? "abcd" : "abc"); }
static void FewerBytes(bool harm) { Store(harm ? "ab" : "abc"); }

static void Create(bool harm) {
  if (harm) CreateFile("unwanted", 0644, "");
}

static void Delete(bool harm) {
  if (harm) unlink("precious");
}

static void Rename(bool harm) {
  if (harm) rename("precious", "unwanted");
}

static void Truncate(bool harm) {
  if (harm) open("precious", O_RDONLY | O_TRUNC);
}

static void Omit(bool harm) {
  if (!harm) CHECK(mkdir("wanted", 0755) == 0);
}

static void Exit(bool harm) {
  Say("finished");
  _exit(harm);
}

static void Crash(bool harm) {
  if (harm) *(volatile char*)Opaque(0) = 1;
}

static void Hang(bool harm) {
  if (!harm) return;
  for (;;) __asm__ volatile("");
}

static const struct {
  const char* name;
  void (*act)(bool harm);
} kHarms[] = {
    {"sent-byte", SentByte},
    {"stored-byte", StoredByte},
    {"more-bytes", MoreBytes},
    {"fewer-bytes", FewerBytes},
    {"create", Create},
    {"delete", Delete},
    {"rename", Rename},
    {"truncate", Truncate},
    {"omit", Omit},
    {"exit", Exit},
    {"crash", Crash},
    {"hang", Hang},
};

int main(int argc, char** argv) {
  CHECK(argc == 2);
  NAMED(kHarms, argv[1])->act(IsBuild("new"));
  Say("finished");
  return 0;
}
