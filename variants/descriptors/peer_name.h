// A socket address as rules name it.
#pragma once

#include "interpose/kernel.h"
#include "variants/state/vocabulary.h"

namespace variants {

// "10.0.0.1:80", "[::1]:80" or a path. Empty for any other family.
Text<128> peer_name(Address address, std::size_t size);

}  // namespace variants
