// Finding, on this host, the separate debug files of the files that a variant names.
#pragma once

#include <elfutils/libdwfl.h>

#include <string>

namespace mvx {

// In hexadecimal. Empty if the file has none.
std::string build_id_of(Elf* elf);

// For Dwfl_Callbacks. The search that libdw has would also ask debuginfod servers.
int find_debug_file(Dwfl_Module* module, void** user_data, const char* name, Dwarf_Addr start,
                    const char* file_name, const char* link, GElf_Word link_checksum,
                    char** found_name);

}  // namespace mvx
