// Finding every RDTSC, RDTSCP and CPUID in a file, so that the monitor can rewrite them when the
// file is mapped and need not have them trap.
//
// The bytes of these instructions also occur inside others, and in data. So the code is searched
// for the bytes first, and then decoded from the start of the function around each place, which
// .eh_frame_hdr gives.
#pragma once

#include "mvx/elf/elf_file.h"
#include "variants/protocol/arena.h"

namespace mvx {

protocol::InstructionSites find_instruction_sites(const ElfFile& file);

}  // namespace mvx
