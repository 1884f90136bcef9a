// nginx, with all of its files in a Scratch.
#pragma once

#include <string_view>

#include "tests/harness/mode.h"
#include "tests/harness/mvx_run.h"
#include "tests/harness/process.h"
#include "tests/harness/scratch.h"

namespace mvx::test {

inline constexpr int kNginxWorkers = 2;

// Writes index.html, and a configuration that serves the working folder. `http` goes into its http
// block.
void ConfigureNginx(const Scratch& scratch, std::string_view http);

// Makes certificate.pem for 127.0.0.1, and returns the lines for the http block that make every
// `listen ... ssl` use it with TLS 1.3.
std::string_view PrepareNginxTls(const Scratch& scratch);

// The command. It starts a daemon.
Words Nginx(const Scratch& scratch, const Words& arguments = {});

// Tells nginx to quit, and checks that the run ends cleanly with no error in the log.
void CheckNginxQuits(const Scratch& scratch, MvxRun& run, Mode mode = {});

}  // namespace mvx::test
