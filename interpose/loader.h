// Loading a program the way execve does.
#pragma once

#include <elf.h>

#include <array>
#include <cstdint>
#include <span>

#include "interpose/carrier.h"
#include "interpose/exec_target.h"
#include "interpose/syscalls/table.h"
#include "interpose/thread.h"

namespace interpose {

using Strings = std::span<const char* const>;

// What the kernel put on the monitor's stack.
struct KernelStack {
  explicit KernelStack(const std::uint64_t* stack);

  Strings arguments;
  Strings environment;
  std::span<const Elf64_auxv_t> auxiliary;  // Without AT_NULL.
};

struct Image {
  Address bias = 0;
  Address entry = 0;
  Address program_headers = 0;
  std::size_t program_header_count = 0;
  Range extent;
  bool fixed_address = false;
  bool executable_stack = false;
};

using CallMaker = long (*)(Thread&, std::uint32_t number, const syscalls::Arguments&);

// Maps one ELF file.
Image load_image(Thread& thread, int file, CallMaker make_call);

inline constinit Range program_vdso;

struct Program {
  const ExecTarget& target;
  Strings arguments;
  Strings environment;
  std::span<const Elf64_auxv_t> auxiliary;  // Entries about the image are replaced.
  std::array<std::uint8_t, 16> random;
};

struct LoadedProgram {
  bool fixed_address = false;
  bool executable_stack = false;
  Range dynamic_linker;  // Empty if there is none, or if it is the C library too, as musl's is.
};

// Maps the program, its interpreter, the vDSO and the stack, and sets `thread.registers`. The
// address space must have been started.
LoadedProgram load_program(Thread& thread, const Program& program);

// For a program that is restored from a snapshot. The second tells /proc where its arguments, its
// environment and its auxiliary vector are.
void carry_loaded_program(Carrier& carrier);
void repeat_description();

}  // namespace interpose
