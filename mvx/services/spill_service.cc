// Says how much the leader may spill, and frees what all consumers have read. A busy leader does
// the latter itself, but an idle one would keep the memory.
#include <fcntl.h>

#include "mvx/base/memory_limit.h"
#include "mvx/services/services.h"
#include "mvx/supervisor/supervisor.h"

namespace mvx {
namespace {

using namespace std::chrono_literals;

class SpillFile final : public ringbuf::Storage {
 public:
  SpillFile(const SharedArena& arena, std::uint32_t slot)
      : file_(arena.rings().of_thread(slot, O_RDWR)), place_(arena.place_of(slot)) {}

 private:
  void show(std::optional<std::uint64_t> /*lap*/) override {}

  bool free(std::uint64_t start, std::uint64_t end) override {
    // A file that mvx has closed is gone, with all its memory.
    return !file_.valid() || fallocate(file_.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                                       static_cast<off_t>(place_.offset_of(start)),
                                       static_cast<off_t>(end - start)) == 0;
  }

  Descriptor file_;
  protocol::RingPlace place_;
};

class SpillService : public Feature {
 public:
  using Feature::Feature;

 private:
  void on_start() override { set_allowance(); }

  void check_followers(Duration elapsed, std::uint32_t /*evicted*/) override {
    bool is_spilling = false;
    for (std::uint32_t slot = 0; slot < arena_.slots_used(); ++slot) {
      if (arena_.ring(slot).head.spilled() == 0) continue;
      is_spilling = true;
      free_what_is_read(slot);
    }
    // Looking at the limits would be most of what an idle run costs.
    if ((since_allowance_ += elapsed) >= 5s || is_spilling) set_allowance();
  }

  void free_what_is_read(std::uint32_t slot) const {
    SpillFile file(arena_, slot);
    ringbuf::Head& head = arena_.ring(slot).head;
    const bool is_closed = head.closed();
    const std::uint64_t published = head.published();
    std::uint64_t read = published;
    const std::uint32_t users = arena_.users_of(slot);
    for (unsigned id = 0; id < arena_.geometry().area_count(); ++id) {
      if ((users >> id & 1) != 0)
        read = std::min(read, arena_.slot(id, slot).cursor.position.load());
    }
    head.spill.free_up_to(read, is_closed && read == published, file);
  }

  // Half of what is left stays for the program.
  void set_allowance() {
    since_allowance_ = {};
    if (!arena_.has_followers() || !arena_.settings().has_spill) return;
    const std::uint64_t memory = available_memory() / 2 + arena_.backlog_size() / 2;
    const std::uint64_t limit = arena_.run().is_recorded ? protocol::kMaxRecordedLag : UINT64_MAX;
    arena_.run().lag_allowance = std::min({options_.max_lag, memory, limit});
  }

  Duration since_allowance_{};
};

}  // namespace

void add_spill_service(Supervisor& supervisor) { supervisor.add<SpillService>(); }

}  // namespace mvx
