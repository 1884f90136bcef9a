#include "rdtsc/segment_limit.h"

#include <array>

#include "interpose/program_memory.h"
#include "interpose/rewriter.h"

namespace rdtsc {
namespace {

using interpose::Address;
using interpose::Registers;

constexpr std::uint16_t kOpcode = 0x030f;
// No other patch stands for this event.
constexpr interpose::Event kMark = interpose::Event::kFault;

constexpr std::array kByEncoding = {
    &Registers::rax, &Registers::rcx, &Registers::rdx, &Registers::rbx,
    &Registers::rsp, &Registers::rbp, &Registers::rsi, &Registers::rdi,
    &Registers::r8,  &Registers::r9,  &Registers::r10, &Registers::r11,
    &Registers::r12, &Registers::r13, &Registers::r14, &Registers::r15};

}  // namespace

bool SegmentLimit::make_fault(Address site) {
  if (interpose::load<std::uint16_t>(site) != kOpcode) return false;
  interpose::make_site_fault(site, kMark);
  return true;
}

std::optional<SegmentLimit> SegmentLimit::at_fault(const interpose::Thread& thread) {
  if (thread.fault.info.si_signo != SIGSEGV || thread.fault.info.si_code != SI_KERNEL)
    return std::nullopt;
  const std::uint8_t first = interpose::load<std::uint8_t>(thread.registers.rip).value_or(0);
  const std::uint8_t rex = first >> 4 == 4 ? first : 0;
  const Address site = thread.registers.rip + (rex != 0 ? 1 : 0);
  if (interpose::event_of_faulting_site(site) != kMark) return std::nullopt;
  const std::uint8_t modrm = interpose::load<std::uint8_t>(site + sizeof kOpcode).value_or(0);
  SegmentLimit found;
  found.size_ = rex != 0 ? 4 : 3;
  found.source_ = (rex & 1) << 3 | (modrm & 7);
  found.target_ = (rex & 4) << 1 | (modrm >> 3 & 7);
  return found;
}

std::uint16_t SegmentLimit::selector(const Registers& registers) const {
  return registers.*kByEncoding[source_];
}

std::int64_t SegmentLimit::execute(const Registers& registers) const {
  std::uint32_t limit = 0;
  bool exists = false;
  asm volatile("lsl %k2, %0" : "+r"(limit), "=@ccz"(exists) : "r"(selector(registers)));
  return exists ? std::int64_t{limit} : -1;
}

void SegmentLimit::complete(Registers& registers, std::int64_t limit) const {
  constexpr std::uint64_t kZeroFlag = 0x40;
  if (limit >= 0) registers.*kByEncoding[target_] = limit;
  registers.rflags = (registers.rflags & ~kZeroFlag) | (limit >= 0 ? kZeroFlag : 0);
  registers.rip += size_;
}

}  // namespace rdtsc
