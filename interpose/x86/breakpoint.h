// A breakpoint with conditions that the program's own processor checks, at a few cycles a visit.
//
// The site becomes a jump to a stub. That tests the conditions and, unless all hold, runs a copy of
// the instructions that the jump has covered. If a whole loop starts at the site, all of it is
// copied. Other code may jump into the middle of that jump. So the stub is put where the
// displacement leaves the later instructions' bytes as they are. Failing that, each of its bytes is
// an invalid instruction, and a thread that faults there is sent on to the copy.
//
// No other thread may run the program's code while one is set.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>

#include "interpose/jumps.h"

namespace interpose {

// It holds if a part of a register or of memory has `value`.
struct Condition {
  enum class Source : std::uint8_t { kRegister, kVector, kMemory };
  enum class Part : std::uint8_t { kLow16, kLow32, kHigh32 };

  Address where = 0;  // The number of a register, or the address of a word.
  std::uint32_t value = 0;
  Source source = Source::kRegister;
  Part part = Part::kLow16;
  std::uint16_t unused = 0;
};

// Whether `code` sets the status flags before it reads any. A breakpoint there may change them.
bool are_flags_dead(Code code);

class Breakpoint {
 public:
  static constexpr std::size_t kMaxCopied = 96;
  static constexpr std::size_t kMaxConditions = 12;

  // How many bytes a breakpoint at the start of `code` would copy, or 0 if none can be there.
  static std::size_t extent_in(Code code);

  // Makes the stub. `original` is the code that the site has or will have, as far as its extent.
  // When the conditions hold, the thread enters the monitor with kBreakpoint, and rip at the site.
  bool prepare(Address site, Code original, std::span<const Condition> conditions);
  bool is_prepared() const { return pages_.size() != 0; }
  Range copied() const { return {site_, site_ + size_}; }
  // These two write the site, and leave its pages executable but not writable. Each does nothing
  // unless it finds the bytes there that it expects.
  void insert() const;
  void lift() const;
  // Lifts it, and gives up the stub.
  void remove();

  // Where the instruction at `address` has been copied to.
  std::optional<Address> copy_of(Address address) const;
  // Where a thread at `address` would be without the breakpoint. It has no such place in the midst
  // of the conditions.
  std::optional<Address> original_of(Address address) const;

 private:
  class Assembler;

  bool is_free_for_stub(std::uint32_t displacement);
  bool place_stub();
  bool copy_instructions(Assembler& out);

  Address site_ = 0;
  Address entry_ = 0;
  Range pages_;
  std::size_t size_ = 0;
  std::array<std::uint8_t, kMaxCopied> original_{};
  // By an instruction's offset from the site, that of its copy from the entry. Otherwise 0.
  std::array<std::uint16_t, kMaxCopied + 1> offsets_{};
};

}  // namespace interpose
