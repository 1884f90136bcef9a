// The files that make up a variant's build, which it opens for itself.
#pragma once

#include "variants/engine/stages.h"

namespace variants {

void set_dynamic_linker(Range code);

bool is_in_dynamic_linker(const Thread& thread);

// Marks a call with kLoads if it is the dynamic linker's, or opens something that is this variant's
// own. If that is the file of --replace, it also redirects the call.
void mark_loading(Call& call);

// For execve: these put the file of --replace in the place of the program, and of the interpreter
// of a script.
void replace_program(stage::OpeningProgram& program);
void replace_interpreter(stage::ProgramOpened& program);

}  // namespace variants
