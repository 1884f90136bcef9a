#include "rdtsc/instructions.h"

#include <asm/prctl.h>
#include <sys/prctl.h>

#include <algorithm>

#include "interpose/program_memory.h"
#include "interpose/rewriter.h"
#include "rdtsc/cpuid.h"

namespace rdtsc {
namespace {

using interpose::Event;
using interpose::sys;

struct Encoding {
  Event event;
  std::uint8_t size;
  std::array<std::uint8_t, 3> bytes;

  interpose::Code code() const { return std::span(bytes).first(size); }
};

constexpr Encoding kEncodings[] = {
    {Event::kRdtsc, 2, {0x0f, 0x31}},
    {Event::kRdtscp, 3, {0x0f, 0x01, 0xf9}},
    {Event::kCpuid, 2, {0x0f, 0xa2}},
};

// The trap applies to the monitor too, so it is lifted for the one instruction.
Answer read_counter(bool with_processor) {
  Answer answer;
  sys(SYS_prctl, PR_SET_TSC, PR_TSC_ENABLE);
  if (with_processor) {
    asm volatile("rdtscp" : "=a"(answer.eax), "=c"(answer.ecx), "=d"(answer.edx));
  } else {
    asm volatile("rdtsc" : "=a"(answer.eax), "=d"(answer.edx));
  }
  arm_counter_trap();
  return answer;
}

}  // namespace

long arm_counter_trap() { return sys(SYS_prctl, PR_SET_TSC, PR_TSC_SIGSEGV); }

long arm_cpuid_trap() { return sys(SYS_arch_prctl, ARCH_SET_CPUID, 0); }

bool claim_fault(interpose::Thread& thread, bool rewrite) {
  // All three raise a general protection fault.
  if (thread.fault.info.si_signo != SIGSEGV || thread.fault.info.si_code != SI_KERNEL) return false;
  const interpose::Address site = thread.registers.rip;
  std::array<std::uint8_t, 3> found{};
  interpose::copy_readable_part(found.data(), site, found.size());
  for (const Encoding& encoding : kEncodings) {
    if (!std::ranges::equal(encoding.code(), std::span(found).first(encoding.size))) continue;
    thread.event = encoding.event;
    thread.registers.rip += encoding.size;
    if (rewrite) interpose::rewrite_site(site, encoding.code(), encoding.event);
    return true;
  }
  return false;
}

Answer execute(const interpose::Thread& thread) {
  if (thread.event == Event::kCpuid)
    return masked_cpuid(thread.registers.rax, thread.registers.rcx);
  return read_counter(thread.event == Event::kRdtscp);
}

void complete(interpose::Thread& thread, const Answer& answer) {
  thread.registers.rax = answer.eax;
  thread.registers.rdx = answer.edx;
  if (thread.event != Event::kRdtsc) thread.registers.rcx = answer.ecx;
  if (thread.event == Event::kCpuid) thread.registers.rbx = answer.ebx;
}

}  // namespace rdtsc
