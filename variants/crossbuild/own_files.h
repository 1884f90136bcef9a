// The files that make up a variant's build, which it opens for itself.
//
// Under --overlay and --replace, the coordinator knows which file a path stands for, and hands that
// over as a descriptor. So the folder need not be within the program's reach, while the kernel
// still checks the program's right to the file itself.
#pragma once

#include <optional>

#include "variants/engine/stages.h"

namespace variants {

void set_dynamic_linker(Range code);

bool is_in_dynamic_linker(const Thread& thread);

// Marks a call with kLoads if it is the dynamic linker's, or is about something that is this
// variant's own.
void mark_loading(Call& call);

inline bool has_own_files() { return the_variant.run().builds[the_variant.id()].has_own_files; }

// Makes a marked call on the build's own file, if that has one for the call's path.
std::optional<long> call_on_own_file(Call& call);

// Makes a call that lists a folder, if it is to have the build's own entries first.
std::optional<long> list_with_own_files(Call& call);

// An interpose::Substitute.
long find_own_program(int directory, const char* path);

// After a readlink with this result: takes the folder of --overlay off the front of the target.
// Returns the new size.
long hide_overlay_in_link(const Call& call, long size);

}  // namespace variants
