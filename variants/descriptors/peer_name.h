// A socket address as rules name it.
#pragma once

#include "interpose/kernel.h"
#include "interpose/text.h"

namespace variants {

// "10.0.0.1:80", "[::1]:80" or a path. Empty for any other family.
interpose::Text<128> peer_name(interpose::Address address, std::size_t size);

}  // namespace variants
