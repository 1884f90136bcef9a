// Apache with the event MPM and its stock settings, with all of its files in a Scratch.
#pragma once

#include "tests/harness/process.h"
#include "tests/harness/scratch.h"

namespace mvx::test {

// Writes index.html and a configuration that serves the working folder, and returns the command,
// which stays in the foreground. It writes error.log, and an access.log that suits HttpLoad.
Words PrepareApache(const Scratch& scratch, int port);

}  // namespace mvx::test
