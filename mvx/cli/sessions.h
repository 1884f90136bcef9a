// The two kinds of session, which differ in the features that they are made of.
#pragma once

#include "mvx/options/options.h"

namespace mvx {

// Each returns mvx's exit status. `parsed` lacks the defaults that depend on a file's contents.
int run_session(RunOptions parsed);
int replay_session(RunOptions parsed);

}  // namespace mvx
