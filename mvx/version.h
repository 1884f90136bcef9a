// The release. `./dev package` reads it from here.
#pragma once

namespace mvx {

inline constexpr const char* kVersion = "0.1.0";

}  // namespace mvx
