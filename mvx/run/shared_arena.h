// Making the run's shared memory.
#pragma once

#include "mvx/descriptor.h"
#include "mvx/options.h"
#include "mvx/recording/reader.h"
#include "mvx/run/builds.h"
#include "mvx/run/ring_files.h"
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
};

class SharedArena : public protocol::Arena {
 public:
  // `recorded` is null unless this is a replay.
  SharedArena(const RunOptions& options, const std::vector<Build>& builds,
              const std::vector<protocol::Rule>& rules, const recording::Prelude* recorded);

  RingFiles& rings() const { return rings_; }
  // The file of all second rings, if there are any.
  const Descriptor& replay_rings() const { return replay_rings_; }
  // Answers kFetchArena.
  void send_parts(int socket, unsigned variant, bool as_leader) const;

  void set_rules(const std::vector<protocol::Rule>& rules) const;
  Totals totals(unsigned variant) const;

  // Lets a thread that has asked something go on.
  void answer(unsigned variant, std::uint32_t index) const;

  // While all threads are parked. The rings go on where they are, and tickets start anew.
  void change_leader(unsigned heir, std::uint32_t followers) const;

 private:
  void map(protocol::Geometry geometry);
  void set_up(const RunOptions& options, const std::vector<Build>& builds, bool has_rules) const;
  void set_up_replay(const RunOptions& options, const recording::Prelude& prelude) const;

  std::vector<Descriptor> parts_;
  Descriptor replay_rings_;
  mutable RingFiles rings_{*this};
};

}  // namespace mvx
