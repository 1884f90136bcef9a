// What a thread says about itself for a report. It is a file, attached to a message, that starts
// with an Evidence. `module_count` Modules follow, then `stack_size` bytes from `stack_start`, and
// then what a sanitizer has written, up to the end. Nothing in it can be trusted.
#pragma once

#include <array>
#include <cstdint>

#include "variants/protocol/arena.h"

namespace protocol {

// The value of the SIGSEGV that has a thread send its evidence. See variants/triage/inspection.h.
inline constexpr int kInspectionCookie = 0x6d767869;

inline constexpr std::size_t kMaxModules = 512;
inline constexpr std::size_t kMaxStackCopy = std::size_t{256} << 10;

// The executable part of a file, as it is mapped.
struct Module {
  std::uint64_t start;
  std::uint64_t end;
  std::uint64_t file_offset;
  FileIdentity identity;
  std::uint32_t build;  // With a flow policy.
  std::array<char, 468> path;
};

// The start of what an argument points to: a string without its NUL, data, or a socket address.
struct Sample {
  bool exists;
  bool is_cut;
  std::uint16_t size;
  std::array<std::uint8_t, 252> bytes;
};
using Samples = std::array<Sample, 6>;

// A path, or a phrase such as "127.0.0.1:80" or "pipe". Empty if it is not known.
using DescriptorName = std::array<char, 256>;

// What a call has brought into the program.
struct Input {
  std::int32_t descriptor;
  std::uint64_t size;  // The first of them are in `bytes`. 0 if there has been none.
  std::array<std::uint8_t, 496> bytes;
};

struct Evidence {
  // r8 to r15, rdi, rsi, rbp, rbx, rdx, rax, rcx, rsp, rip and rflags. At a call, rip is past it.
  std::array<std::uint64_t, 18> registers;
  // Whether the thread is about to run the instruction at rip, though it has not faulted there.
  bool is_interrupted;
  // At a fault: whether that is a page fault, and if so whether the instruction was writing.
  bool is_page_fault;
  bool was_writing;
  std::array<std::uint8_t, 16> code;  // What can be read at rip.
  Samples own_samples;
  std::array<DescriptorName, 6> own_descriptors;  // By argument.

  // These are from a follower only.
  Samples leader_samples;
  std::array<DescriptorName, 6> leader_descriptors;
  Input input;
  DescriptorName input_source;

  std::uint64_t heap_start;  // Of brk.
  std::uint64_t heap_end;
  std::uint64_t first_stack_end;  // Of the first thread. It grows down.
  std::uint64_t stack_start;
  std::uint32_t stack_size;
  std::uint32_t module_count;
};

}  // namespace protocol
