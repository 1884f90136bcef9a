// Takes the files that monitors offer, and decides which descriptors each process may have.
//
// A process that asks may have been hijacked, and may have fewer privileges than the rest of the
// program. So it gets only what it can prove a right to.
#include <fmt/core.h>
#include <sys/prctl.h>

#include "mvx/services/services.h"

namespace mvx {
namespace {

using protocol::Topic;

// The rest of the table of known files is kept for the leader.
constexpr unsigned kMostOffersOfFollower = 256;

// Where a file next has data, from `offset` on. The descriptor's own position is left alone.
std::uint64_t find_data(int file, std::uint64_t offset) {
  if (!S_ISREG(status_of(file).st_mode)) return offset;
  const Descriptor own = reopen(file, O_RDONLY);
  const off_t data = lseek(own.get(), static_cast<off_t>(offset), SEEK_DATA);
  if (data != -1) return data;
  return errno == ENXIO ? UINT64_MAX : offset;
}

class FileService : public Feature {
 public:
  explicit FileService(Supervisor& supervisor)
      : Feature(supervisor), files_(supervisor.file_store) {
    // A new process may ask for these three before mvx has heard of it.
    on(Topic::kFetchArena, From::kAnyone, std::bind_front(&FileService::send_arena, this));
    on(Topic::kFetchRings, From::kAnyone, std::bind_front(&FileService::send_rings, this));
    on(Topic::kFetchLabel, From::kAnyone, [this](Received& received) {
      if (received.variant() != supervisor_.leader()) return;
      const std::string path = fmt::format("/proc/{}/attr/current", received.message.index);
      received.reply({Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC)).get()});
    });
    for (const Topic topic : {Topic::kFetchFile, Topic::kFetchMirror, Topic::kFetchPrivateCopy})
      on(topic, From::kFollower, std::bind_front(&FileService::send_to_follower, this));
    on(Topic::kOffer, From::kVariant, std::bind_front(&FileService::take_offer, this));
    on(Topic::kSource, From::kLeader, [this](Received& received) {
      files_.add_source(received.message.index, received.message.generation, received.take_first());
    });
    on(Topic::kFindData, From::kLeader, [this](Received& received) {
      arena_.slot_of(received.message).offset_answer =
          find_data(received.first(), received.message.offset);
      arena_.answer(received.message);
    });
    on(Topic::kNotice, From::kLeader, [this](Received& received) {
      if (received.message.notice != protocol::Notice::kNotDumpable) return;
      // The program keeps its user's other processes out of its memory. They could still open its
      // rings through mvx's entry in /proc, unless mvx does the same.
      prctl(PR_SET_DUMPABLE, 0);
      arena_.answer(received.message);
    });
  }

 private:
  void send_arena(const Received& received) const {
    const protocol::Handover& handover = arena_.run().handover;
    const bool as_leader = received.variant() == supervisor_.leader() ||
                           (handover.phase() >= protocol::Phase::kTransfer &&
                            received.variant() == handover.successor);
    arena_.send_parts(received.first(), received.variant(), as_leader);
    if (received.message.index != 0)
      received.reply(
          {arena_.rings().reopen(received.proof(), as_leader ? O_RDWR : O_RDONLY).get()});
  }

  void send_rings(const Received& received) const {
    const std::uint32_t slot = received.message.slot;
    // A joining follower's processes come from the recording, so they have no live rings to show.
    const Descriptor rings = received.variant() == supervisor_.leader()
                                 ? arena_.rings().make(slot, received.proof())
                             : supervisor_.variants[received.variant()].is_joining
                                 ? arena_.rings().of_thread(slot, O_RDONLY)
                                 : arena_.rings().of_child(slot, received.proof());
    received.reply({rings.get()});
  }

  // A follower's process gets only the files that the leader's same process has mapped. That cannot
  // be checked while it reads a recording, since the leader's process is then in the past.
  void send_to_follower(const Received& received) const {
    const protocol::Message& message = received.message;
    const bool is_replayed = supervisor_.is_replayed(message.variant);
    if (!is_replayed && !arena_.rings().belongs_to(received.process_slot, received.proof())) return;
    const protocol::RingSlot& leaders = arena_.ring(received.process_slot);
    if (message.topic == Topic::kFetchFile &&
        (is_replayed || leaders.files_seen.has(message.index))) {
      received.reply({files_.known_file(message.index)});
    } else if (message.topic == Topic::kFetchMirror &&
               (is_replayed || leaders.mirrors_seen.has(message.index))) {
      received.reply({files_.mirror(message.variant, message.index, message.generation)});
    } else if (message.topic == Topic::kFetchPrivateCopy &&
               (arena_.run().crossbuild_variants >> message.variant & 1) != 0) {
      received.reply({files_.private_copy(message.variant, received.text()).get()});
    }
  }

  void take_offer(Received& received) {
    if (received.variant() == supervisor_.leader() ||
        (arena_.settings().has_other_builds &&
         ++offers_[received.variant()] <= kMostOffersOfFollower))
      files_.offer(received.take_first());
    arena_.answer(received.message);
    // The followers have gone to sleep while the file was searched. A short program would end
    // before they wake by themselves.
    arena_.run().followers.rouse();
  }

  // A file that has been deleted would keep its space. A successor may still need one, though.
  void check_followers(Duration /*elapsed*/, std::uint32_t /*evicted*/) override {
    if (!arena_.settings().failover) files_.tidy_sources(arena_);
  }

  void on_id_reuse(unsigned id) override { offers_.erase(id); }

  FileStore& files_;
  std::map<unsigned, unsigned> offers_;  // How many files each follower has offered.
};

}  // namespace

void add_file_service(Supervisor& supervisor) { supervisor.add<FileService>(); }

}  // namespace mvx
