#include "interpose/x86/site_chooser.h"

#include <algorithm>
#include <utility>

#include "interpose/address_space.h"
#include "interpose/program_memory.h"
#include "interpose/rewriter.h"

namespace interpose {
namespace {

// A step takes microseconds. After this many without coming round it settles for a site that is
// one long instruction, after twice as many for any, and after four times as many for none.
constexpr unsigned kPatience = 40;
// The second round shows whether the loop moves on through memory.
constexpr unsigned kRounds = 2;
constexpr std::uint64_t kLongRepetition = 32;
constexpr std::uint64_t kDirectionFlag = 0x400;

}  // namespace

SiteChooser::Verdict SiteChooser::start(Thread& thread, bool is_hurried) {
  const SiteChooser last = std::exchange(*this, {});
  is_hurried_ = is_hurried;
  general_ = last.general_;
  vectors_ = last.vectors_;
  if (!is_hurried) note_registers(thread);
  thread_pointer_ = thread_pointer();
  start_stepping(thread);
  return step(thread);
}

SiteChooser::Verdict SiteChooser::step(Thread& thread) {
  const Verdict verdict = look(thread);
  if (verdict == Verdict::kUndecided) return verdict;
  stop_stepping(thread);
  for (Change& word : std::span(words_).first(word_count_))
    word.after = load<std::uint64_t>(word.where).value_or(word.before);
  return verdict;
}

bool SiteChooser::is_polling(const Thread& thread) const {
  int changes = 0;
  for_each_change(thread, [&](const Change& change) {
    changes += change.source == Condition::Source::kRegister ? 1 : 2;
  });
  return is_in_loop_ && word_count_ != 0 && word_count_ == words_in_first_round_ && changes <= 1;
}

bool SiteChooser::can_hold_breakpoint(Address address, std::size_t readable) {
  const Mapping* mapping = address_map().find(address);
  if (mapping == nullptr || mapping->attributes.stubs) return false;
  extent_ =
      Breakpoint::extent_in(Code(code_).first(std::min(readable, mapping->range.end - address)));
  return extent_ != 0 && !has_patch_in({address, address + extent_});
}

void SiteChooser::set_anchor(const Thread& thread, bool is_loop_head) {
  anchor_ = thread.registers.rip;
  anchor_is_loop_head_ = is_loop_head;
  anchored_at_step_ = steps_;
  rounds_ = word_count_ = pause_ = 0;
  has_dispatched_ = false;
  note_registers(thread);
}

void SiteChooser::note_registers(const Thread& thread) {
  general_ = general_registers(thread.registers);
  const VectorRegisters vectors = vector_registers();
  for (std::size_t i = 0; i < vectors_.size(); ++i) vectors_[i] = vectors[2 * i];
}

void SiteChooser::note_operand(const Thread& thread, const Instruction& instruction) {
  const std::optional<Address> operand =
      instruction.operand(general_registers(thread.registers), previous_.end, thread_pointer_);
  if (!operand || word_count_ == words_.size()) return;
  const Address word = align_down(*operand, sizeof(std::uint64_t));
  if (std::ranges::count(used_words(), word, &Change::where) != 0) return;
  if (const auto value = load<std::uint64_t>(word))
    words_[word_count_++] = {Condition::Source::kMemory, word, *value, *value};
}

SiteChooser::Verdict SiteChooser::look(const Thread& thread) {
  const Address address = thread.registers.rip;
  const std::size_t readable = copy_readable_part(code_.data(), address, code_.size());
  const std::optional<Instruction> next = decode(Code(code_).first(readable));
  if (!next || next->flow == Instruction::Flow::kSystem || is_at_stub(thread) ||
      ++steps_ > 4 * kPatience)
    return Verdict::kFailed;
  const Range previous = std::exchange(previous_, {address, address + next->size});
  if (address != previous.end) targets_[target_count_++ % targets_.size()] = address;
  // A jump into the middle of the breakpoint would fault each time round.
  const auto covers_target = [&](Address site) {
    return std::ranges::any_of(targets_,
                               [&](Address target) { return target - site - 1 < kJumpSize - 1; });
  };
  const auto fits = [&] { return can_hold_breakpoint(address, readable); };

  is_repeating_ = next->repeated_size() != 0 && thread.registers.rcx > kLongRepetition &&
                  (thread.registers.rflags & kDirectionFlag) == 0;
  if (is_repeating_ && fits()) {
    set_anchor(thread, false);
    return Verdict::kFound;
  }
  is_repeating_ = false;
  // A short repetition comes to its own address again and again, which no breakpoint would see.
  if (address == previous.start && next->flow == Instruction::Flow::kNext)
    return Verdict::kUndecided;

  if (is_hurried_ && next->repeated_size() == 0 && fits()) return Verdict::kFound;

  const bool is_long = next->size >= kJumpSize;
  const bool is_loop_head = previous.start - address < Breakpoint::kMaxCopied;
  if (address != previous.end && address - anchor_ - 1 < kJumpSize - 1) anchor_ = 0;
  if (address == anchor_ && !has_dispatched_) {
    if (++rounds_ == 1) words_in_first_round_ = word_count_;
    anchored_at_step_ = steps_;
    is_in_loop_ = rounds_ == kRounds;
    if (is_in_loop_) return fits() ? Verdict::kFound : Verdict::kFailed;
  } else if (steps_ - anchored_at_step_ > kPatience || steps_ > 3 * kPatience) {
    if ((is_long || (steps_ > 2 * kPatience && !covers_target(address))) && fits())
      return Verdict::kFound;
  } else if (anchor_ == 0 ? is_long || is_loop_head
                          : is_loop_head && !anchor_is_loop_head_ && steps_ < kPatience &&
                                Range{address, previous.end}.contains(anchor_)) {
    if (fits()) set_anchor(thread, is_loop_head);
  }
  note_operand(thread, *next);
  if (next->is_pause()) pause_ = address;
  has_dispatched_ |=
      next->flow == Instruction::Flow::kIndirect && next->modrm && next->relative_at == 0;
  return Verdict::kUndecided;
}

}  // namespace interpose
