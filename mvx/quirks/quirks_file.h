// The file of --quirks. docs/limits.md describes it.
#pragma once

#include <filesystem>

#include "mvx/quirks/quirk.h"

namespace mvx {

// Adds the file's entries to `quirks`. Throws an Error that names the line.
void read_quirks(const std::filesystem::path& path, Quirks& quirks);

}  // namespace mvx
