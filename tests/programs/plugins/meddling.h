// What tells meddling_plugin.c which calls to meddle with.
#pragma once

enum {
  kInventedInput = 50,
  kShoutingInput = 51,
  kOtherStdout = 52,
  kInventedCall = 1234,
  kRefusedSize = 123 * 4096,
};
