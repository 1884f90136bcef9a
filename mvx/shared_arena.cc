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

SharedArena::SharedArena(const RunOptions& options)
    : file_(check(memfd_create("mvx-arena", MFD_CLOEXEC), "cannot make shared memory")) {
  const protocol::Geometry geometry = choose_geometry(options.variants);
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
  run().trap_cpuid = options.variants > 1 && can_trap_cpuid();
  run().started_at = now.tv_sec * ringbuf::kSecond + now.tv_nsec;
  run().windows = choose_windows(options.layout);
  run().followers.members = (1U << options.variants) - 2;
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
    sum.ticks += counters.ticks;
  }
  return sum;
}

void SharedArena::answer(std::uint32_t slot) const {
  ring(slot).answers.fetch_add(1, std::memory_order_release);
  ringbuf::futex_wake(&ring(slot).answers);
}

}  // namespace mvx
