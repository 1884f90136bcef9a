#include "rdtsc/instructions.h"

#include <algorithm>

#include "interpose/program_memory.h"
#include "interpose/rewriter.h"
#include "rdtsc/cpuid.h"
#include "rdtsc/segment_limit.h"
#include "rdtsc/traps.h"

namespace rdtsc {
namespace {

using interpose::Event;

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

const Encoding* encoding_at(interpose::Address site) {
  std::array<std::uint8_t, 3> found{};
  interpose::copy_readable_part(found.data(), site, found.size());
  const auto* encoding = std::ranges::find_if(kEncodings, [&](const Encoding& candidate) {
    return std::ranges::equal(candidate.code(), std::span(found).first(candidate.size));
  });
  return encoding != std::end(kEncodings) ? encoding : nullptr;
}

Answer read_counter(const interpose::Thread& thread) {
  Answer answer;
  const Lifted lifted(thread, kCounterTrap);
  if (thread.event == Event::kRdtscp) {
    asm volatile("rdtscp" : "=a"(answer.eax), "=c"(answer.ecx), "=d"(answer.edx));
  } else {
    asm volatile("rdtsc" : "=a"(answer.eax), "=d"(answer.edx));
  }
  return answer;
}

}  // namespace

void rewrite_ahead(interpose::Address site) {
  if (SegmentLimit::make_fault(site)) return;

  const Encoding* encoding = encoding_at(site);
  if (encoding == nullptr) return require_traps(kBothTraps);
  if (!interpose::make_site_fault(site, encoding->event)) require_traps(trap_for(encoding->event));
}

bool claim_fault(interpose::Thread& thread, bool rewrite) {
  // All three raise a general protection fault.
  if (thread.fault.info.si_signo != SIGSEGV || thread.fault.info.si_code != SI_KERNEL) return false;
  const interpose::Address site = thread.registers.rip;
  const Encoding* encoding =
      std::ranges::find(kEncodings, interpose::event_of_faulting_site(site), &Encoding::event);
  const bool was_made_to_fault = encoding != std::end(kEncodings);
  if (!was_made_to_fault) encoding = encoding_at(site);
  if (encoding == nullptr) return false;
  thread.event = encoding->event;
  thread.registers.rip += encoding->size;
  if (was_made_to_fault) {
    interpose::count_fault({site, thread.registers.rip});
  } else if (rewrite) {
    interpose::rewrite_site(site, encoding->code(), encoding->event);
  }
  return true;
}

Answer execute(const interpose::Thread& thread) {
  return thread.event == Event::kCpuid ? masked_cpuid(thread) : read_counter(thread);
}

void complete(interpose::Thread& thread, const Answer& answer) {
  thread.registers.rax = answer.eax;
  thread.registers.rdx = answer.edx;
  if (thread.event != Event::kRdtsc) thread.registers.rcx = answer.ecx;
  if (thread.event == Event::kCpuid) thread.registers.rbx = answer.ebx;
}

}  // namespace rdtsc
