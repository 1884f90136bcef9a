#include "interpose/x86/breakpoint.h"

#include <sys/mman.h>

#include <algorithm>

#include "interpose/address_space.h"
#include "interpose/code_writer.h"
#include "interpose/program_memory.h"
#include "interpose/protection.h"
#include "interpose/x86/instruction.h"
#include "interpose/x86/processor_state.h"

namespace interpose {
namespace {

using Flow = Instruction::Flow;
using Part = Condition::Part;
using Source = Condition::Source;

constexpr std::size_t kMaxStubSize = 1024;
constexpr std::size_t kBranchSize = 6;
constexpr std::uint8_t kEqual = 4;  // As a branch's condition.

// Each of these is an invalid opcode in 64-bit mode.
constexpr std::uint8_t kInvalid[] = {0x06, 0x07, 0x0e, 0xea, 0x16, 0x17, 0x1e, 0x1f, 0x27, 0xd6,
                                     0xd4, 0x2f, 0xce, 0x37, 0x3f, 0x60, 0x61, 0x9a, 0x82};

bool has_bytes(Address address, Code bytes) {
  return mvx_common_prefix(address_of(bytes.data()), address, bytes.size()) == std::ssize(bytes);
}

bool jumps(const Instruction& instruction) {
  return instruction.flow == Flow::kJump || instruction.flow == Flow::kBranch;
}

}  // namespace

bool are_flags_dead(Code code) {
  for (auto next = decode(code); next; next = decode(code = code.subspan(next->size))) {
    if (!next->leaves_flags_alone()) return next->overwrites_flags();
  }
  return false;
}

class Breakpoint::Assembler {
 public:
  explicit Assembler(Address start) : start_(start) {}

  Address here() const { return start_ + size_; }
  Code code() const { return Code(bytes_).first(size_); }

  void add(Code bytes) {
    std::ranges::copy(bytes, &bytes_[size_]);
    size_ += bytes.size();
  }
  void add(std::initializer_list<std::uint8_t> bytes) { add(Code(bytes.begin(), bytes.end())); }
  template <typename Number>
  void add_number(Number value) {
    add(Code(reinterpret_cast<const std::uint8_t*>(&value), sizeof value));
  }
  // Sets the displacement at `field`, in an instruction that ends at `next`.
  bool aim(Address field, Address next, Address target) {
    const auto distance = static_cast<std::int32_t>(target - next);
    __builtin_memcpy(&bytes_[field - start_], &distance, sizeof distance);
    return next + distance == target;
  }
  // A jump, or with a condition a branch.
  bool jump(Address target, std::optional<std::uint8_t> condition = std::nullopt) {
    condition ? add({0x0f, static_cast<std::uint8_t>(0x80 | *condition)}) : add({0xe9});
    add_number(0);
    return aim(here() - 4, here(), target);
  }

  // The conditions use rcx, which waits in the Thread meanwhile.
  void save_rcx() { with_scratch(0x89); }
  void restore_rcx() { with_scratch(0x8b); }

  // Makes rcx zero if the condition holds. It changes no flag.
  void test(const Condition& condition) {
    const auto number = static_cast<std::uint8_t>(condition.where & 15);
    const auto rex = static_cast<std::uint8_t>(number < 8 ? 0x48 : 0x4c);
    const auto into_rcx = static_cast<std::uint8_t>(0xc1 | (number & 7) << 3);
    if (condition.source == Source::kMemory) {
      add({0x48, 0xb9});  // movabs $where, %rcx
      add_number(condition.where);
      add({0x48, 0x8b, 0x09});  // mov (%rcx), %rcx
    } else if (condition.source == Source::kVector) {
      add({0x66, rex, 0x0f, 0x7e, into_rcx});  // movq
    } else {
      number == kRcx ? restore_rcx() : add({rex, 0x89, into_rcx});  // mov
    }
    if (condition.part == Part::kLow16) add({0x0f, 0xb7, 0xc9});   // movzwl %cx, %ecx
    if (condition.part == Part::kHigh32) add({0x48, 0x0f, 0xc9});  // bswap %rcx
    add({0x8d, 0x89});                                             // lea -value(%rcx), %ecx
    add_number(0 - (condition.part == Part::kHigh32 ? __builtin_bswap32(condition.value)
                                                    : condition.value));
  }

  // Sets the flags by a low part of a register.
  void compare(const Condition& condition) {
    if (condition.part == Part::kLow16) add({0x66});
    if (condition.where >= 8) add({0x41});
    add({0x81, static_cast<std::uint8_t>(0xf8 | (condition.where & 7))});
    condition.part == Part::kLow16 ? add_number(static_cast<std::uint16_t>(condition.value))
                                   : add_number(condition.value);
  }

 private:
  void with_scratch(std::uint8_t opcode) {
    add({0x65, 0x48, opcode, 0x0c, 0x25});
    add_number(stub_base + THREAD_SCRATCH);
  }

  Address start_;
  std::size_t size_ = 0;
  std::array<std::uint8_t, kMaxStubSize> bytes_;
};

std::size_t Breakpoint::extent_in(Code code) {
  code = code.first(std::min(code.size(), kMaxCopied));
  std::size_t least = 0;
  for (std::size_t at = 0;;) {
    const std::optional<Instruction> next = decode(code.subspan(at));
    if (!next || !next->is_movable()) return least;
    at += next->size;
    if (at < kJumpSize) continue;
    if (least == 0) least = at;
    if (jumps(*next) && at + next->distance == 0) return at;
    if (next->flow == Flow::kJump || next->flow == Flow::kIndirect) return least;
  }
}

bool Breakpoint::is_free_for_stub(std::uint32_t displacement) {
  entry_ = site_ + kJumpSize + static_cast<std::int32_t>(displacement);
  pages_ = pages_of(entry_ - kJumpSize, kMaxStubSize);
  return pages_.start >= kMiB && pages_.start < pages_.end && pages_.end <= kAddressLimit &&
         !overlaps_monitor(pages_) && address_map().overlapping(pages_).empty();
}

bool Breakpoint::place_stub() {
  // The bytes of the displacement that lie within the first instruction may be anything.
  const std::size_t free_bytes =
      std::clamp<std::size_t>(decode(original_).value_or(Instruction{}).size, 1, kJumpSize) - 1;
  const std::uint64_t free_span = std::uint64_t{1} << 8 * free_bytes;
  std::uint32_t present = 0;
  __builtin_memcpy(&present, &original_[1], sizeof present);
  // In steps of a 256th, nearest first.
  for (std::uint64_t step = 1; step < 256; ++step) {
    const std::uint64_t chosen = (step % 2 != 0 ? step / 2 + 1 : 256 - step / 2) * free_span / 256;
    if (is_free_for_stub(align_down(present, free_span) + chosen)) return true;
  }
  for (const std::uint8_t third : kInvalid) {
    for (const std::uint8_t fourth : kInvalid) {
      if (is_free_for_stub(0x0606U | third << 16 | unsigned{fourth} << 24)) return true;
    }
  }
  pages_ = {};
  return false;
}

// Returns false if something is out of the copy's reach.
bool Breakpoint::copy_instructions(Assembler& out) {
  const Code code = Code(original_).first(size_);
  const auto for_each_instruction = [&](auto visit) {
    for (std::size_t at = 0; const std::optional<Instruction> next = decode(code.subspan(at));) {
      visit(at, *next);
      at += next->size;
    }
  };
  offsets_ = {};
  std::size_t offset = out.here() - entry_;
  for_each_instruction([&](std::size_t at, const Instruction& next) {
    offsets_[at] = offset;
    offset += next.flow == Flow::kJump ? kJumpSize : jumps(next) ? kBranchSize : next.size;
  });
  offsets_[size_] = offset;

  bool reaches = true;
  for_each_instruction([&](std::size_t at, const Instruction& next) {
    const Address target = site_ + at + next.size + next.distance;
    if (jumps(next)) {
      reaches &= out.jump(target == site_ ? entry_ : copy_of(target).value_or(target),
                          next.flow == Flow::kBranch ? std::optional<std::uint8_t>(next.opcode & 15)
                                                     : std::nullopt);
      return;
    }
    out.add(code.subspan(at, next.size));
    if (next.relative_at != 0)
      reaches &= out.aim(out.here() - next.size + next.relative_at, out.here(), target);
  });
  return out.jump(site_ + size_) && reaches;
}

// The stub, in which a visit that fails the first condition takes no jump:
//
//           jmp rest
//   entry:  if the first condition holds, go back to that jump
//           the copied instructions, and a jump to those after them
//   miss:   restore rcx, and jump to the copy
//   rest:   go to miss unless each other condition holds; enter the monitor
bool Breakpoint::prepare(Address site, Code original, std::span<const Condition> conditions) {
  site_ = site;
  size_ = original.size();
  if (size_ == 0 || size_ != extent_in(original) || conditions.size() > kMaxConditions)
    return false;
  std::ranges::copy(original, original_.begin());
  if (!place_stub()) return false;

  Assembler out(entry_ - kJumpSize);
  const Address to_rest = out.here();
  const auto go_back = [&](std::uint8_t opcode) {
    out.add({opcode, static_cast<std::uint8_t>(to_rest - (out.here() + 2))});
  };
  out.jump(entry_);
  const bool compares = !conditions.empty() && conditions[0].source == Source::kRegister &&
                        conditions[0].part != Part::kHigh32 && are_flags_dead(original);
  if (conditions.empty()) {
    go_back(0xeb);
  } else if (compares) {
    out.compare(conditions[0]);
    go_back(0x70 | kEqual);
  } else {
    out.save_rcx();
    out.test(conditions[0]);
    go_back(0xe3);  // jrcxz
    out.restore_rcx();
  }
  const bool reaches = copy_instructions(out);

  const Address miss = out.here();
  out.restore_rcx();
  out.jump(entry_ + offsets_[0]);
  out.aim(to_rest + 1, entry_, out.here());
  if (conditions.empty() || compares) out.save_rcx();
  for (const Condition& condition : conditions) {
    out.test(condition);
    out.add({0xe3, kJumpSize});
    out.jump(miss);
  }
  out.restore_rcx();
  out.add(make_stub(static_cast<std::uint8_t>(Event::kBreakpoint), site));
  if (!reaches || !may_be_code(out.code()) || !map_code(pages_, to_rest, out.code())) pages_ = {};
  return is_prepared();
}

void Breakpoint::insert() const {
  if (has_bytes(site_, Code(original_).first(size_))) write_code(site_, full_jump(site_, entry_));
}

void Breakpoint::lift() const {
  if (has_bytes(site_, full_jump(site_, entry_)))
    write_code(site_, Code(original_).first(kJumpSize));
}

void Breakpoint::remove() {
  if (!is_prepared()) return;
  lift();
  sys(SYS_munmap, pages_.start, pages_.size());
  pages_ = {};
}

std::optional<Address> Breakpoint::copy_of(Address address) const {
  const bool is_copied = copied().contains(address) && offsets_[address - site_] != 0;
  return is_copied ? std::optional(entry_ + offsets_[address - site_]) : std::nullopt;
}

std::optional<Address> Breakpoint::original_of(Address address) const {
  if (!pages_.contains(address)) return address;
  if (address == entry_) return site_;
  const auto* found = std::ranges::find(offsets_, address - entry_);
  return found != offsets_.end() ? std::optional(site_ + (found - offsets_.begin())) : std::nullopt;
}

}  // namespace interpose
