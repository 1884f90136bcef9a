// Making the run's shared memory.
#pragma once

#include "mvx/arena/ring_files.h"
#include "mvx/base/descriptor.h"
#include "mvx/options/builds.h"
#include "mvx/options/options.h"
#include "variants/protocol/arena.h"

namespace mvx {

// The first process of each variant has this slot.
inline constexpr std::uint32_t kFirstSlot = 0;

struct Totals {
  std::uint64_t calls = 0;
  std::uint64_t slow_calls = 0;
  std::uint64_t progress = 0;
  std::uint64_t bytes_compared = 0;
  std::uint64_t bytes_ignored = 0;
  std::uint64_t ticks = 0;
  std::uint64_t turn_wait = 0;  // In nanoseconds.
};

class SharedArena : public protocol::Arena {
 public:
  SharedArena(const RunOptions& options, const std::vector<Build>& builds,
              const std::vector<protocol::Rule>& rules);

  RingFiles& rings() const { return rings_; }
  // The file of all second rings, if there are any.
  const Descriptor& replay_rings() const { return replay_rings_; }
  // For the features that set the run up. This throws once the first variant has been started.
  protocol::Settings& unsealed_settings() const;

  // Answers kFetchArena.
  void send_parts(int socket, unsigned variant, bool as_leader) const;

  void set_rules(const std::vector<protocol::Rule>& rules) const;
  Totals totals(unsigned variant) const;

  // How many of the leader's calls a variant has yet to come to.
  std::uint64_t lag_of(unsigned variant) const;

  // The slot of the thread that has sent a message, where its answer goes.
  protocol::VariantSlot& slot_of(const protocol::Message& message) const {
    return slot(message.variant, message.slot);
  }
  // Wakes that thread, which waits until mvx has dealt with the message.
  void answer(const protocol::Message& message) const;

  // Makes it as if no variant had ever had this id. No process may be using it.
  void clear_area(unsigned variant) const;

  // All threads must be parked. The rings go on from where they are, and tickets start again.
  void change_leader(unsigned successor, std::uint32_t followers) const;

 private:
  void map(protocol::Geometry geometry);
  void set_up(const RunOptions& options, const std::vector<Build>& builds, bool has_rules) const;

  std::vector<Descriptor> parts_;
  Descriptor replay_rings_;
  mutable bool is_sealed_ = false;
  mutable RingFiles rings_{*this};
};

}  // namespace mvx
