// LSL. Linux keeps the number of the processor in the limit of a segment, which it reads. It cannot
// be made to trap, so only the sites that are found in a file are replicated. They keep faulting.
#pragma once

#include <cstdint>
#include <optional>

#include "interpose/thread.h"

namespace rdtsc {

class SegmentLimit {
 public:
  // Returns whether the opcode of such an instruction, on two registers, is at `site`. Both of
  // these need the lock.
  static bool make_fault(interpose::Address site);
  static std::optional<SegmentLimit> at_fault(const interpose::Thread& thread);

  std::uint16_t selector(const interpose::Registers& registers) const;
  // Returns the limit, or -1 if there is no such segment.
  std::int64_t execute(const interpose::Registers& registers) const;
  void complete(interpose::Registers& registers, std::int64_t limit) const;

 private:
  std::uint8_t size_ = 0;
  std::uint8_t source_ = 0;
  std::uint8_t target_ = 0;
};

}  // namespace rdtsc
