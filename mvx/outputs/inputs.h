// The files that a run is known to read, none of which mvx may write.
#pragma once

#include <sys/stat.h>

#include <string>
#include <vector>

#include "mvx/options/builds.h"
#include "mvx/options/options.h"

namespace mvx {

struct Input {
  std::string role;  // Such as "the program", for a message.
  dev_t device;
  ino_t inode;
  // A word of a command line names it, so the program may as well be going to write it.
  bool is_argument = false;

  bool is(const struct stat& file) const { return device == file.st_dev && inode == file.st_ino; }
};

// Only those that exist, and that have contents to lose. `programs` has the path that each build
// is started from.
std::vector<Input> list_inputs(const RunOptions& options, const std::vector<Build>& builds,
                               const std::vector<std::string>& programs);

}  // namespace mvx
