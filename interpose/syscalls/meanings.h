// What the arguments and results of system calls stand for.
#pragma once

#include "interpose/syscalls/table.h"

namespace interpose::syscalls {

enum class Meaning : std::uint8_t {
  kPlain,
};

}  // namespace interpose::syscalls
