// The stack that a program starts on: arguments, environment and auxiliary vector.
#pragma once

#include "interpose/loader.h"

namespace interpose {

struct InitialStack {
  Address pointer = 0;
  Range arguments;
  Range environment;
  Range auxiliary;
};

// `overrides` replace entries of the program's auxiliary vector.
InitialStack build_initial_stack(const Program& program, std::span<const Elf64_auxv_t> overrides,
                                 bool executable);

}  // namespace interpose
