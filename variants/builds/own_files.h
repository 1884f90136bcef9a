// The files that make up a variant's build, which it opens for itself.
#pragma once

#include "interpose/exec_target.h"
#include "variants/call.h"

namespace variants {

void set_dynamic_linker(interpose::Range code);

bool is_in_dynamic_linker(const Thread& thread);

// Marks a call with kLoads if it is the dynamic linker's, or opens something that is this variant's
// own. If that is the file of --replace, it also redirects the call.
void mark_loading(Call& call);

// open_exec_target(), with the file of --replace in place of the one that it replaces.
long open_own_target(int directory, const char* path, int flags, interpose::ExecTarget& target);

}  // namespace variants
