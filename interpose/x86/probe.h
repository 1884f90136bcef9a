// Single-stepping a thread, to find out whether it is in a loop that only waits. A replay has to
// come to the verdict that the recording's leader came to, so none of this may change.
#pragma once

#include <cstdint>

#include "interpose/thread.h"

namespace interpose {

class Probe {
 public:
  enum class Verdict {
    kUndecided,
    kWorking,
    // Each time it comes round, its state is the same.
    kRepeating,
    // It reads memory and writes none, and each time round one register counts up or down.
    // Or its registers repeat, and it only keeps counters in memory in memory.
    kCounting,
  };

  // Starts stepping. The loop is to pass through `address`.
  void start(Thread& thread, Address address);
  // For each kStep. With any verdict but kUndecided, stepping has stopped; with the last two, the
  // thread is at that address.
  Verdict step(Thread& thread);

  // With kCounting, an index into the Registers.
  unsigned counter() const { return counter_; }

 private:
  // A word of memory that the loop writes, and what was there last. An unused one has address 0.
  struct CountedWord {
    Address address;
    std::uint64_t value;
  };
  using CountedWords = std::array<CountedWord, 16>;

  Verdict visit(const Thread& thread);
  void watch_store(const Thread& thread);
  void look_at_stores();

  Address address_ = 0;
  Registers registers_{};             // At the last visit.
  Registers previous_{};              // Before the last step.
  CountedWords stores_{};             // Where the loop writes, and what was there last.
  std::uint32_t changed_stores_ = 0;  // A bit for each.
  std::uint64_t digest_ = 0;

  unsigned steps_ = 0;
  unsigned visits_ = 0;
  unsigned counter_ = 0;
  bool repeats_ = true;
  bool counts_ = true;
  bool reads_ = false;
};

// The general registers by index. rip and rflags are not among them.
inline constexpr unsigned kRegisterCount = 16;
inline std::span<std::uint64_t, kRegisterCount> as_array(Registers& registers) {
  return std::span<std::uint64_t, kRegisterCount>(reinterpret_cast<std::uint64_t*>(&registers),
                                                  kRegisterCount);
}

}  // namespace interpose
