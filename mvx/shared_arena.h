// Making the run's shared memory.
#pragma once

#include "mvx/descriptor.h"
#include "mvx/options.h"
#include "variants/protocol/arena.h"

namespace mvx {

// The first process of each variant has this slot.
inline constexpr std::uint32_t kFirstSlot = 0;

struct Totals {
  std::uint64_t calls = 0;
  std::uint64_t slow_calls = 0;
  std::uint64_t bytes_compared = 0;
  std::uint64_t ticks = 0;
};

class SharedArena : public protocol::Arena {
 public:
  explicit SharedArena(const RunOptions& options);

  int descriptor() const { return file_.get(); }
  Totals totals(unsigned variant) const;

  // Lets a leader's thread that has asked something go on.
  void answer(std::uint32_t slot) const;

 private:
  Descriptor file_;
};

}  // namespace mvx
