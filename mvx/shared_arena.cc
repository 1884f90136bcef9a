#include "mvx/shared_arena.h"

#include <sys/mman.h>
#include <sys/random.h>
#include <sys/resource.h>

#include <algorithm>
#include <random>
#include <vector>

#include "mvx/error.h"
#include "mvx/machine.h"

namespace mvx {
namespace {

// A window is known by the top byte of its addresses. These stay clear of where the kernel may put
// the monitor under any stack limit, of the heaps of Go and Java, and of the sanitizers.
constexpr std::pair<unsigned, unsigned> kWindowRanges[] = {{0x17, 0x29}, {0x2d, 0x53}};

std::array<std::uint64_t, protocol::kMaxVariants> choose_windows(Layout layout) {
  std::vector<std::uint64_t> all;
  for (const auto& [first, last] : kWindowRanges) {
    for (unsigned top = first; top <= last; ++top) all.push_back(top * protocol::kWindowSize);
  }
  std::uint64_t seed = 0;
  check(getrandom(&seed, sizeof seed, 0), "cannot get randomness");
  std::ranges::shuffle(all, std::mt19937_64(seed));
  std::array<std::uint64_t, protocol::kMaxVariants> windows{};
  for (std::size_t i = 0; i < windows.size(); ++i)
    windows[i] = all[layout == Layout::kSame ? 0 : i];
  return windows;
}

// The file is sparse, but its size counts against RLIMIT_FSIZE.
protocol::Geometry choose_geometry(unsigned variants) {
  rlimit limit{};
  getrlimit(RLIMIT_FSIZE, &limit);
  protocol::Geometry geometry{variants, protocol::kMaxSlots};
  while (geometry.slot_count > 0 && geometry.total_size() > limit.rlim_cur)
    geometry.slot_count /= 2;
  if (geometry.slot_count == 0)
    throw Error("the limit on file size (ulimit -H -f) leaves no room for the rings");
  return geometry;
}

}  // namespace

SharedArena::SharedArena(const RunOptions& options, const std::vector<Build>& builds,
                         const std::vector<protocol::Rule>& rules)
    : file_(check(memfd_create("mvx-arena", MFD_CLOEXEC), "cannot make shared memory")) {
  const protocol::Geometry geometry = choose_geometry(builds.size());
  check(ftruncate(file_.get(), static_cast<off_t>(geometry.total_size())),
        "cannot size shared memory");
  void* base =
      mmap(nullptr, geometry.control_size(), PROT_READ | PROT_WRITE, MAP_SHARED, file_.get(), 0);
  if (base == MAP_FAILED) throw_errno("cannot map shared memory");
  static_cast<Arena&>(*this) = {base, geometry};

  timespec now{};
  clock_gettime(CLOCK_REALTIME_COARSE, &now);
  run().leader = 0;
  run().rewrite = !options.no_rewrite;
  run().relaxed = options.order == Order::kRelaxed;
  run().trap_cpuid = builds.size() > 1 && can_trap_cpuid();
  run().started_at = now.tv_sec * ringbuf::kSecond + now.tv_nsec;
  run().windows = choose_windows(options.layout);
  run().followers.members = (1U << builds.size()) - 2;
  run().copies = options.copies();
  // Without another build, rules can only be meant for the copies.
  const bool has_other_build = builds.size() > options.copies();
  run().loose = has_other_build ? ~0U << options.copies() : rules.empty() ? 0 : ~1U;
  run().mixed = (run().loose & run().followers.members) != 0;
  run().failover = options.has_failover() && builds.size() > 1;
  run().lockstep = options.lockstep;
  run().keeps_books = run().mixed || run().failover;
  for (std::size_t i = options.copies(); i < builds.size(); ++i) run().builds[i] = builds[i].files;
  if (run().mixed) {
    run().rules.count = rules.size();
    std::ranges::copy(rules, run().rules.storage.begin());
    for (int number = 0; struct stat & status : run().standard_streams) fstat(number++, &status);
  }
  run().slots_used = 1;
  prepare_slot(kFirstSlot, protocol::kMaxRingSize);
}

Totals SharedArena::totals(unsigned variant) const {
  Totals sum;
  for (std::uint32_t i = 0; i < slots_used(); ++i) {
    const protocol::VariantSlot& counters = slot(variant, i);
    sum.calls += counters.calls.get();
    sum.slow_calls += counters.slow_calls.get();
    sum.bytes_compared += counters.bytes_compared.get();
    sum.progress += counters.progress.get();
    sum.bytes_ignored += counters.bytes_ignored.get();
    sum.ticks += counters.ticks;
  }
  return sum;
}

void SharedArena::answer(unsigned variant, std::uint32_t index) const {
  slot(variant, index).answers.fetch_add(1, std::memory_order_release);
  ringbuf::futex_wake(&slot(variant, index).answers);
}

void SharedArena::change_leader(unsigned heir, std::uint32_t followers) const {
  for (std::uint32_t i = 0; i < slots_used(); ++i) {
    protocol::VariantSlot& predecessors = slot(run().leader, i);
    predecessors.cursor.position = ring(i).head.published();
    predecessors.done = ring(i).state != protocol::SlotState::kInUse;
    ring(i).is_crashing = false;
    predecessors.agreed = ring(i).holds.load();
  }
  new (&run().turn) protocol::Turn;
  for (unsigned variant = 0; variant < geometry().variant_count; ++variant)
    new (&header(variant).order) protocol::TicketOrder;
  // Once a build has placed its own memory, no other can repeat that.
  if (run().mixed) run().loose = ~0U;
  run().followers.members = followers;
  run().leader = heir;
}

}  // namespace mvx
