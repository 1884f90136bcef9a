// The command line of `mvx triage`.
#pragma once

#include <CLI/CLI.hpp>

#include "mvx/triage/options.h"

namespace mvx {

// Adds its own options, and hides those of a run that it refuses. The command has all of a run's.
void add_triage_options(CLI::App& command, triage::Options& options);

// Once it has been parsed, and `options.run` is filled in. Throws if an option makes no sense here.
void complete_triage_options(const CLI::App& command, triage::Options& options);

}  // namespace mvx
