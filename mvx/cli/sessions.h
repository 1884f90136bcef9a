// The kinds of session, which differ in the features that they are made of.
#pragma once

#include "mvx/options/options.h"
#include "mvx/triage/options.h"

namespace mvx {

// Each returns mvx's exit status. `parsed` lacks the defaults that depend on a file's contents.
int run_session(RunOptions parsed);
int replay_session(RunOptions parsed);
int triage_session(const triage::Options& options);

}  // namespace mvx
