// Gives the processes of a follower that is being seeded what they are made from.
// variants/seeding/restoring.h has their part.
#pragma once

#include <memory>

#include "mvx/seeding/snapshot.h"
#include "mvx/supervisor/supervisor.h"

namespace mvx {

class SeedService : public Feature {
 public:
  explicit SeedService(Supervisor& supervisor);

  // For a variant that is about to be launched. It is seeding until all its processes are whole.
  void serve(unsigned id, std::shared_ptr<const Snapshot> snapshot);

  void cancel(unsigned id) { seeds_.erase(id); }

 private:
  struct Seed {
    std::shared_ptr<const Snapshot> snapshot;
    // Both are by the slot of the process.
    std::map<std::uint32_t, Received> asking{};
    std::map<std::uint32_t, protocol::Message> whole{};
    std::map<std::uint64_t, Descriptor> shared_memory{};  // By key.
    bool has_sent_images = false;
  };

  void on_seed(protocol::Topic topic, const std::function<void(Seed&, Received&)>& handler);
  void send_images(unsigned id, Seed& seed) const;
  void release(unsigned id);
  void after_events() override;
  void on_end(unsigned id) override { cancel(id); }

  std::map<unsigned, Seed> seeds_;  // By id.
};

}  // namespace mvx
