// Lets one program act as two builds of itself. `--follower BUILD=new` starts the second.
#pragma once

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "tests/programs/support/check.h"

// `name` is old or new.
static inline bool IsBuild(const char* name) {
  const char* build = getenv("BUILD");
  return strcmp(build != NULL ? build : "old", name) == 0;
}

// The entry of a table whose member `name` is `wanted`.
#define NAMED(table, wanted)                                                             \
  ({                                                                                     \
    size_t index_ = 0;                                                                   \
    while (strcmp((table)[index_].name, wanted) != 0) CHECK(++index_ < COUNT_OF(table)); \
    &(table)[index_];                                                                    \
  })
