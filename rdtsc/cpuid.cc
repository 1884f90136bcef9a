#include "rdtsc/cpuid.h"

#include <cpuid.h>

#include <algorithm>
#include <array>

#include "rdtsc/traps.h"

namespace rdtsc {
namespace {

struct Remembered {
  std::uint32_t leaf = 0;
  std::uint32_t subleaf = 0;
  Answer answer;
};

// glibc asks the same few questions hundreds of times, and each real one leaves a virtual
// machine.
constinit std::array<Remembered, 96> memory{};
constinit std::size_t memory_size = 0;

void mask(std::uint32_t leaf, std::uint32_t subleaf, Answer& answer) {
  constexpr std::uint32_t kApicId = 0xff000000;
  constexpr std::uint32_t kRdpru = 1 << 4;
  switch (leaf) {
    case 1:
      answer.ebx &= ~kApicId;
      answer.ecx &= ~bit_RDRND;
      break;
    case 7:
      if (subleaf != 0) break;
      answer.ebx &= ~(bit_FSGSBASE | bit_RDSEED | bit_RTM | bit_HLE);
      answer.ecx &= ~(bit_RDPID | bit_WAITPKG);
      break;
    case 0xb:
    case 0x1f:
    case 0x80000026:
      answer.edx = 0;  // The x2APIC id.
      break;
    case 0x80000008:
      answer.ebx &= ~kRdpru;
      break;
    case 0x8000001e:
      answer.eax = 0;  // The extended APIC id, then the core's and the node's.
      answer.ebx &= ~0xffU;
      answer.ecx &= ~0xffU;
      break;
  }
}

}  // namespace

bool has_subleaves(std::uint32_t leaf) {
  constexpr std::uint32_t kLeaves[] = {4,    7,    0xb,  0xd,        0xf,        0x10,      0x12,
                                       0x14, 0x17, 0x18, 0x1b,       0x1d,       0x1e,      0x1f,
                                       0x20, 0x23, 0x24, 0x8000001d, 0x80000020, 0x80000026};
  return std::ranges::find(kLeaves, leaf) != std::end(kLeaves);
}

Answer masked_cpuid(const interpose::Thread& thread) {
  const std::uint32_t leaf = thread.registers.rax;
  const std::uint32_t subleaf = has_subleaves(leaf) ? thread.registers.rcx : 0;
  for (const Remembered& known : std::span(memory).first(memory_size)) {
    if (known.leaf == leaf && known.subleaf == subleaf) return known.answer;
  }
  Answer answer;
  const Lifted lifted(thread, kCpuidTrap);
  __cpuid_count(leaf, subleaf, answer.eax, answer.ebx, answer.ecx, answer.edx);
  mask(leaf, subleaf, answer);
  if (memory_size < memory.size()) memory[memory_size++] = {leaf, subleaf, answer};
  return answer;
}

}  // namespace rdtsc
