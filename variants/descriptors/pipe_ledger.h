// A follower's use of its protocol::PipeLedger. Any of its processes may be at it at the same time.
#pragma once

#include <optional>

#include "variants/state/replica.h"

namespace variants {

// For all variants.
std::uint64_t new_pipe_id();

class LedgerEntry {
 public:
  explicit LedgerEntry(std::uint64_t id);

  // Returns whether any pointer is unread.
  bool expose();
  bool is_exposed() const;
  bool has_unread_pointers() const;
  // Whether any has ever been a printed one.
  void note_printed_pointer();
  bool has_printed_pointers() const;

  // The bytes that are written but not read. They are negative while a reader is ahead of the
  // writer.
  void add_to_balance(unsigned direction, std::int64_t bytes);
  std::int64_t balance(unsigned direction) const;
  // For a seeded follower, whose pipe holds bytes that it has not written. The second returns
  // whether a read begins with such bytes.
  void inherit(unsigned direction, std::int64_t bytes);
  bool take_inherited(unsigned direction, std::int64_t bytes);
  // For a pipe whose writer has been waited for in vain.
  void stop_counting();
  bool is_counted() const;

  // Each pointer is the key of the leader's. Adding one fails if the pipe is exposed, or if a
  // reader has taken the same bytes for plain data. It gives nothing if there is no room for now.
  std::optional<bool> add_pointer(Address pointer);
  bool has_pointer(Address pointer) const;
  void remove_pointer(Address pointer);
  // Fails if the pointer has just been added.
  bool add_plain_data(Address pointer);
  bool has_plain_data(Address pointer) const;

 private:
  std::uint64_t state() const;
  std::uint64_t change_state(auto change);

  std::uint64_t id_;
  protocol::PipeLedger::Pipe& pipe_;
};

// Returns whether any pointer is unread.
bool expose_all_pipes();

}  // namespace variants
