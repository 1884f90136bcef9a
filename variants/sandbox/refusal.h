// What the leader does about a protection of the program's that mvx cannot keep.
#pragma once

#include <string_view>

#include "interpose/handler.h"
#include "interpose/text.h"
#include "variants/protocol/protections.h"
#include "variants/state/variant.h"

namespace variants {

inline bool is_waived(protocol::Protection protection) {
  return settings().waived[static_cast<std::size_t>(protection)];
}

// Ends the process with one line. Failing the call would not do, since programs carry on without
// their sandbox then.
[[noreturn]] inline void refuse(protocol::Protection protection, std::string_view reason) {
  Text<256> line;
  line << "cannot keep a protection of the program's: " << reason << "; --waive "
       << protocol::kProtectionNames[static_cast<std::size_t>(protection)] << " runs without it";
  fail(line.view());
}

inline void refuse_unless_waived(protocol::Protection protection, std::string_view reason) {
  if (!is_waived(protection)) refuse(protection, reason);
}

}  // namespace variants
