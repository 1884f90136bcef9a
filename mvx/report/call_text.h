// A call on one line, much as strace shows it.
#pragma once

#include <array>
#include <optional>
#include <string>

#include "variants/protocol/record.h"

namespace mvx {

// What is known of an argument besides its value.
struct ArgumentDetail {
  std::optional<std::string> bytes;  // What it points to.
  bool lacks_start = false;
  bool lacks_end = false;
  std::string descriptor_name;
};
using ArgumentDetails = std::array<ArgumentDetail, 6>;

// It is safe in a terminal, and empty if no call was made.
std::string call_text(const protocol::Entry& entry, const ArgumentDetails& details);

}  // namespace mvx
