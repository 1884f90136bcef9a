#include "interpose/x86/processor_state.h"

#include <asm/prctl.h>

#include <algorithm>

#include "interpose/program_memory.h"

namespace interpose {

GeneralRegisters general_registers(const Registers& registers) {
  const Registers& r = registers;
  return {r.rax, r.rcx, r.rdx, r.rbx, r.rsp, r.rbp, r.rsi, r.rdi,
          r.r8,  r.r9,  r.r10, r.r11, r.r12, r.r13, r.r14, r.r15};
}

VectorRegisters vector_registers() {
  // These are the indexes of words in the standard form of XSAVE.
  constexpr std::size_t kX87 = 4;
  constexpr std::size_t kXmm = 20;
  constexpr std::size_t kUpperHalves = 72;
  constexpr std::uint64_t kUpperHalvesFeature = 4;
  alignas(64) std::array<std::uint64_t, kUpperHalves + 32> area{};
  mvx_xsave(address_of(area.data()), kUpperHalvesFeature);
  asm volatile("fxsave64 %0" : "+m"(area));
  VectorRegisters words{};
  std::copy_n(&area[kXmm], 32, words.begin());
  std::copy_n(&area[kUpperHalves], 32, &words[48]);
  // An empty x87 register holds whatever it held last. The tags say how many are in use.
  for (std::size_t i = 0, tags = area[0] >> 32 & 0xff; tags != 0; i += 2, tags &= tags - 1) {
    words[32 + i] = area[kX87 + i];
    words[33 + i] = area[kX87 + i + 1] & UINT16_MAX;
  }
  return words;
}

Address thread_pointer() {
  Address base = 0;
  sys(SYS_arch_prctl, ARCH_GET_FS, &base);
  return base;
}

void start_stepping(Thread& thread) {
  thread.stepping = true;
  thread.registers.rflags |= kTrapFlag;
}

void stop_stepping(Thread& thread) {
  thread.stepping = false;
  thread.registers.rflags &= ~kTrapFlag;
}

void repeat_partly(Registers& registers, bool is_copy, unsigned size, std::uint64_t count) {
  const std::uint64_t total = count * size;
  const Address to = unless_guarded(registers.rdi);
  if (!is_copy && total != 0) copy_to_program(to, &registers.rax, size);
  for (std::uint64_t done = is_copy ? 0 : size, step = 0; done < total; done += step) {
    // No step reads what it writes: a fill doubles what it has, and a copy may overlap.
    const std::uint64_t apart = is_copy ? to - registers.rsi : done;
    step = std::min(total - done, std::max<std::uint64_t>(apart, size));
    if (!is_copy || !is_guarded(registers.rsi + done, step, false))
      mvx_copy(to + done, is_copy ? registers.rsi + done : to, step);
  }
  registers.rdi += total;
  registers.rsi += is_copy ? total : 0;
  registers.rcx -= count;
}

}  // namespace interpose
