// Opening the files that a variant names, and finding their separate debug files on this host.
#pragma once

#include <elfutils/libdwfl.h>

#include <string>

#include "mvx/descriptor.h"

namespace mvx {

// Anything else is not opened at all: a FIFO would block, and a device might act.
Descriptor open_regular_file(const std::string& path);

// For Dwfl_Callbacks. The search that libdw has would also ask debuginfod servers.
int find_debug_file(Dwfl_Module* module, void** user_data, const char* name, Dwarf_Addr start,
                    const char* file_name, const char* link, GElf_Word link_checksum,
                    char** found_name);

}  // namespace mvx
