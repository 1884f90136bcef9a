// What the tap gives the leader's frames to.
#pragma once

#include <span>

#include "variants/protocol/arena.h"

namespace mvx {

// Called on the tap's thread, or by whoever holds the tap.
class RingReader {
 public:
  virtual ~RingReader() = default;

  // Once it is false, the reader is not called any more.
  virtual bool is_active() const { return true; }

  // The round's frames have all been published by now.
  virtual void begin_round() {}
  virtual void open(std::uint32_t /*slot*/, const protocol::RingSlot& /*ring*/) {}
  // Whole frames, fillers included.
  virtual void read(std::uint32_t slot, std::span<const std::byte> frames) = 0;
  virtual void close(std::uint32_t /*slot*/, const protocol::RingSlot& /*ring*/) {}
  virtual void end_round() {}
};

}  // namespace mvx
