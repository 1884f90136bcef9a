#include "mvx/seeding/seed_service.h"

#include <sys/mman.h>

#include "mvx/base/file.h"
#include "mvx/base/shared_file.h"

namespace mvx {

using protocol::Topic;

SeedService::SeedService(Supervisor& supervisor) : Feature(supervisor) {
  on_seed(Topic::kFetchPlan, [](const Seed& seed, const Received& received) {
    const std::span plan(seed.snapshot->plan);
    const Descriptor file(memfd_create("mvx-plan", MFD_CLOEXEC));
    if (write_fully(file.get(), {reinterpret_cast<const char*>(plan.data()), plan.size_bytes()}))
      received.reply({file.get()});
  });
  on_seed(Topic::kFetchSeed, [this](Seed& seed, Received& received) {
    const unsigned id = received.variant();
    seed.asking.emplace(received.process_slot, std::move(received));
    send_images(id, seed);
  });
  on_seed(Topic::kFetchSharedMemory, [](Seed& seed, const Received& received) {
    Descriptor& file = seed.shared_memory[received.message.offset];
    if (!file.valid()) file = Descriptor(memfd_create("mvx-shared", MFD_CLOEXEC));
    received.reply({file.get()});
  });
  on_seed(Topic::kSeeded, [this](Seed& seed, const Received& received) {
    seed.whole[received.process_slot] = received.message;
    if (seed.whole.size() == seed.snapshot->plan.size()) release(received.variant());
  });
}

void SeedService::on_seed(Topic topic, const std::function<void(Seed&, Received&)>& handler) {
  on(topic, From::kFollower, [this, handler](Received& received) {
    if (const auto seed = seeds_.find(received.variant()); seed != seeds_.end())
      handler(seed->second, received);
  });
}

void SeedService::serve(unsigned id, std::shared_ptr<const Snapshot> snapshot) {
  arena_.run().descents[id].is_seeded = true;
  seeds_[id] = {std::move(snapshot)};
}

// An image is from a process that may have been hijacked. None is looked at before each process has
// its slot, so that none can then ask for another's.
void SeedService::send_images(unsigned id, Seed& seed) const {
  const Snapshot& snapshot = *seed.snapshot;
  if (snapshot.state != Snapshot::State::kWhole || seed.asking.size() < snapshot.plan.size() ||
      std::exchange(seed.has_sent_images, true))
    return;
  for (const auto& [slot, request] : std::exchange(seed.asking, {})) {
    if (!snapshot.images.contains(slot)) continue;
    request.reply({reopen(snapshot.images.at(slot).get(), O_RDONLY).get()});
    if (!supervisor_.is_replayed(id))
      request.reply({arena_.rings().of_thread(slot, O_RDONLY).get()});
  }
}

void SeedService::release(unsigned id) {
  supervisor_.variants[id].is_seeding = false;
  const auto seed = seeds_.extract(id);
  for (const auto& [slot, message] : seed.mapped().whole) arena_.answer(message);
  supervisor_.wake_within({});
}

void SeedService::after_events() {
  std::vector<unsigned> failed;
  for (auto& [id, seed] : seeds_) {
    send_images(id, seed);
    if (seed.snapshot->state == Snapshot::State::kFailed) failed.push_back(id);
  }
  for (const unsigned id : failed)
    supervisor_.drop(id, "a process of the leader's cannot write its image");
}

}  // namespace mvx
