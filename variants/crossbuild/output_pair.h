// What the leader and a follower have written to one place, as far as it is not settled. This is
// where substitutions apply, and where a difference in data is found.
#pragma once

#include "variants/engine/call.h"
#include "variants/protocol/comparison.h"
#include "variants/state/buffer.h"

namespace variants {

class OutputPair {
 public:
  // Where the data goes, and what a report is to say that the leader did.
  struct Target {
    int descriptor;
    const protocol::Entry& leaders_call;
    bool is_held = false;
    bool is_plaintext = false;
  };

  // To add to. Each starts with the last few bytes that have agreed.
  Buffer& leaders() { return leaders_; }
  Buffer& own() { return own_; }

  // Adds to own() from the program's memory. Returns false if that cannot be read.
  bool add_own(Address start, std::size_t size);

  std::size_t leaders_pending() const { return leaders_.size() - history_; }
  std::size_t own_pending() const { return own_.size() - history_; }
  bool is_pending() const { return leaders_pending() != 0 || own_pending() != 0; }

  // Compares as far as both have got. A difference that no rule covers is a divergence, or under
  // `--on-divergence continue` is noted.
  void reconcile(const Call& call, const Target& target) { compare(call, target, false); }
  // The same where no more is to come, so that nothing stays pending.
  void settle(const Call& call, const Target& target) { compare(call, target, true); }

  // For data that does not start at 0.
  void start_at(std::uint64_t offset) { offset_ = offset; }
  void clear();
  void free();

 private:
  void compare(const Call& call, const Target& target, bool is_final);
  Address source_of(std::size_t bytes_from_end) const;

  Buffer leaders_;
  Buffer own_;
  std::array<Range, 4> sources_{};  // Of the last bytes of `own_`, the latest first.
  std::size_t history_ = 0;
  std::uint16_t leaders_wildcard_ = 0;
  std::uint16_t own_wildcard_ = 0;
  std::uint64_t offset_ = 0;  // Of the start of `leaders_`, in all that the leader has written.
};

}  // namespace variants
