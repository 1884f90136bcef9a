// /proc/self/maps is each variant's own, while stat, status and smaps are the leader's.
#include <pthread.h>

#include "tests/programs/support/variants.h"

static char text[1 << 20];

static void OwnMaps(void) {
  ReadFile("/proc/self/maps", text, sizeof text);
  const uintptr_t frame = (uintptr_t)__builtin_frame_address(0);
  CHECK(ListsAddress(text, (uintptr_t)text) && ListsAddress(text, frame));

  pthread_attr_t attributes;
  void* stack = NULL;
  size_t size = 0;
  CHECK(pthread_getattr_np(pthread_self(), &attributes) == 0);
  CHECK(pthread_attr_getstack(&attributes, &stack, &size) == 0);
  CHECK(frame - (uintptr_t)stack < size);
  CHECK(pthread_attr_destroy(&attributes) == 0);
}

static void ReadLeaders(const char* path) {
  CompareBetweenVariants(text, ReadFile(path, text, sizeof text));
}

int main(void) {
  for (int round = 0; round < kRounds; ++round) {
    OwnMaps();
    ReadLeaders("/proc/self/stat");
    CHECK(atoi(text) == getpid());
    ReadLeaders("/proc/self/status");
    const char* pid = strstr(text, "\nPid:");
    CHECK(pid != NULL && atoi(pid + strlen("\nPid:")) == getpid());
    ReadLeaders("/proc/self/smaps");
    CHECK(strstr(text, "\nRss:") != NULL);
  }
  Say("/proc describes this process");
  return 0;
}
