// Nearly every program maps the dynamic linker and the C library that mvx itself has, and has to
// wait until they have been searched. So that is done on another core while the variants start.
#pragma once

#include <future>
#include <map>

#include "mvx/base/file.h"
#include "mvx/elf/site_finder.h"

namespace mvx {

class UsualSites {
 public:
  void start_searching();

  // The same as find_instruction_sites, for any file. `elf` is what `file` holds.
  protocol::InstructionSites find(int file, const ElfFile& elf) const;

 private:
  std::map<FileVersion, std::shared_future<protocol::InstructionSites>> searches_;
};

}  // namespace mvx
