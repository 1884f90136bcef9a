// Single-stepping a thread until it is at a good site for a Breakpoint, and noting on the way what
// tells this visit of the site from earlier ones.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "interpose/x86/breakpoint.h"
#include "interpose/x86/instruction.h"
#include "interpose/x86/processor_state.h"

namespace interpose {

// A register or a word of memory, and what it held a moment ago and holds now.
struct Change {
  Condition::Source source = Condition::Source::kRegister;
  Address where = 0;
  std::uint64_t before = 0;
  std::uint64_t after = 0;
};

class SiteChooser {
 public:
  enum class Verdict : std::uint8_t { kUndecided, kFound, kFailed };

  // start() is for a thread that has been interrupted, and step() for each kStep after that. With
  // any verdict but kUndecided, stepping has stopped. Both need the lock.
  // In a hurry it takes the first site, and goes by the state at the last start, which has failed.
  Verdict start(Thread& thread, bool is_hurried);
  Verdict step(Thread& thread);

  // The rest is for after kFound, when the thread is at the site.

  // What a breakpoint there has to copy.
  Code code() const { return Code(code_).first(extent_); }
  // Whether it is in the midst of a long `rep stos` or `rep movs`.
  bool is_repeating() const { return is_repeating_; }
  // Whether it has come round a short loop, and whether that only reads the same few words and
  // perhaps counts in one register.
  bool is_in_loop() const { return is_in_loop_; }
  bool is_polling(const Thread& thread) const;
  // The address of a PAUSE in that loop, or 0.
  Address pause() const { return is_in_loop_ ? pause_ : 0; }
  // The words that it has used, whether they have changed or not.
  std::span<const Change> used_words() const { return std::span(words_).first(word_count_); }
  // Calls `visit` with each Change in a register or in one of those words.
  void for_each_change(const Thread& thread, auto visit) const {
    const GeneralRegisters general = general_registers(thread.registers);
    const VectorRegisters vectors = vector_registers();
    const auto offer = [&](const Change& change) {
      if (change.before != change.after) visit(change);
    };
    for (std::size_t i = 0; i < general.size(); ++i) {
      offer({Condition::Source::kRegister, i, general_[i], general[i]});
      offer({Condition::Source::kVector, i, vectors_[i], vectors[2 * i]});
    }
    for (const Change& word : used_words()) offer(word);
  }

 private:
  Verdict look(const Thread& thread);
  bool can_hold_breakpoint(Address address, std::size_t readable);
  void note_registers(const Thread& thread);
  void set_anchor(const Thread& thread, bool is_loop_head);
  void note_operand(const Thread& thread, const Instruction& instruction);

  bool is_hurried_ = false;
  unsigned steps_ = 0;
  Address thread_pointer_ = 0;
  Range previous_;                     // The last instruction.
  std::array<Address, 32> targets_{};  // Of the last jumps.
  std::size_t target_count_ = 0;

  // The site that it would like to come back to, and the state there.
  Address anchor_ = 0;
  bool anchor_is_loop_head_ = false;
  unsigned anchored_at_step_ = 0;
  unsigned rounds_ = 0;
  GeneralRegisters general_{};
  std::array<std::uint64_t, 16> vectors_{};
  // These are about the way since then.
  std::array<Change, 32> words_{};
  std::size_t word_count_ = 0;
  std::size_t words_in_first_round_ = 0;
  bool has_dispatched_ = false;  // It has jumped through a pointer, as interpreters do.
  Address pause_ = 0;

  bool is_in_loop_ = false;
  bool is_repeating_ = false;
  std::array<std::uint8_t, Breakpoint::kMaxCopied> code_{};
  std::size_t extent_ = 0;
};

}  // namespace interpose
