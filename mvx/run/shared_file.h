// The nameless files behind the run's shared memory.
#pragma once

#include <cstddef>

#include "mvx/descriptor.h"

namespace mvx {

// Nobody can change its size, and only its owner can open it again, for reading. Throws.
Descriptor make_shared_file(const char* name, std::size_t size);

// Another descriptor for it. `access` is O_RDONLY or O_RDWR.
Descriptor share_file(const Descriptor& file, int access);

}  // namespace mvx
