// A thread's registers as plain words, to be compared with another's.
#pragma once

#include <array>
#include <cstdint>

#include "interpose/thread.h"

namespace interpose {

// In the order of their encoding.
using GeneralRegisters = std::array<std::uint64_t, 16>;
enum RegisterNumber : std::uint8_t { kRax = 0, kRcx = 1, kRsp = 4, kRsi = 6, kRdi = 7 };
GeneralRegisters general_registers(const Registers& registers);

// Two words each of xmm0 to xmm15, the same of the x87 stack, and then the upper halves of ymm.
using VectorRegisters = std::array<std::uint64_t, 80>;
VectorRegisters vector_registers();

Address thread_pointer();

// The thread is to enter the monitor with kStep after each instruction, or no longer.
void start_stepping(Thread& thread);
void stop_stepping(Thread& thread);

// For a thread at `rep stos` or `rep movs`: does the first `count` rounds of that.
void repeat_partly(Registers& registers, bool is_copy, unsigned size, std::uint64_t count);

}  // namespace interpose
