// What the monitor notes about a mapping, in interpose::Attributes::marks.
#pragma once

#include <cstdint>

namespace variants {

enum Mark : std::uint8_t {
  // The kernel remembers these, so a process that maps the memory anew has to ask for them again.
  kNotDumped = 1,
  kNotForked = 2,
  kWipedOnFork = 4,
  kReadAtRandom = 8,
  kLockedInMemory = 16,

  kUnpreparedCode = 32,  // See lone_leader.h.
};

}  // namespace variants
