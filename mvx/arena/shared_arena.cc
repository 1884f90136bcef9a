#include "mvx/arena/shared_arena.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/vfs.h>

#include <algorithm>
#include <fstream>
#include <random>
#include <vector>

#include "mvx/base/error.h"
#include "mvx/base/machine.h"
#include "mvx/base/outer_filter.h"
#include "mvx/base/resources.h"
#include "mvx/base/shared_file.h"
#include "mvx/base/system.h"
#include "mvx/quirks/quirk.h"

namespace mvx {
namespace {

// A window is known by the top byte of its addresses. These stay clear of where the kernel may put
// the monitor under any stack limit, of the heaps of Go and Java, and of the sanitizers. Above them
// is room for the largest reservations.
constexpr std::pair<unsigned, unsigned> kWindowRanges[] = {{0x17, 0x29}, {0x2d, 0x45}};

void choose_windows(Layout layout, protocol::Settings& settings) {
  std::vector<std::uint64_t> all;
  for (const auto& [first, last] : kWindowRanges) {
    for (unsigned top = first; top <= last; ++top) all.push_back(top * protocol::kWindowSize);
  }
  std::uint64_t seed = 0;
  check(getrandom(&seed, sizeof seed, 0), "cannot get randomness");
  std::ranges::shuffle(all, std::mt19937_64(seed));
  // The end of a short string could pass for a pointer in a snapshot if the leader's byte were
  // text.
  std::iter_swap(all.begin(), std::ranges::find_if(all, [](std::uint64_t window) {
                   return window / protocol::kWindowSize < ' ';
                 }));
  for (std::size_t i = 0; i < settings.windows.size(); ++i)
    settings.windows[i] = all[layout == Layout::kSame ? 0 : i];
  settings.common_window = all.back();
  settings.has_code_layout = layout == Layout::kCode;
}

// Each variant's area takes address space in every process, which the program may limit at any
// time.
std::size_t most_variants(std::size_t at_start, bool records) {
  if (records) return protocol::kMaxVariants;
  const std::size_t spare = limit_on(RLIMIT_AS).rlim_cur == RLIM_INFINITY ? 3 : 1;
  return std::min<std::size_t>(at_start + spare, protocol::kMaxVariants);
}

// The file is sparse, but its size counts against RLIMIT_FSIZE.
protocol::Geometry choose_geometry(const RunOptions& options, std::size_t variants) {
  const bool records = !options.record.empty();
  const bool may_be_joined = options.replay.empty() && !options.is_for_triage;
  const std::size_t most = may_be_joined ? most_variants(variants, records) : variants;
  protocol::Geometry geometry{.variant_count = static_cast<std::uint8_t>(most),
                              .joiner_count = static_cast<std::uint8_t>(most - variants),
                              .has_tap = records || options.trace,
                              .has_replay = records || !options.replay.empty(),
                              .slot_count = protocol::kMaxSlots};
  while (geometry.slot_count > 0 && geometry.total_size() > limit_on(RLIMIT_FSIZE).rlim_cur)
    geometry.slot_count /= 2;
  if (geometry.slot_count == 0)
    throw Error("the limit on file size (ulimit -H -f) leaves no room for the rings");
  return geometry;
}

// AppArmor and SELinux give a process a label at execve, from the file that it executes.
std::optional<protocol::Protection> find_labelling_module() {
  std::string label;
  std::getline(std::ifstream("/proc/self/attr/current"), label, '\0');
  if (label.empty() || label == "kernel") return std::nullopt;  // SELinux has no policy loaded.
  if (std::ifstream("/sys/module/apparmor/parameters/enabled").get() == 'Y')
    return protocol::Protection::kAppArmor;
  return std::ranges::count(label, ':') >= 2 ? std::optional(protocol::Protection::kSelinux)
                                             : std::nullopt;
}

std::uint64_t find_shared_memory_device() {
  struct stat status{};
  struct statfs file_system{};
  const bool exists = stat("/dev/shm", &status) == 0 && statfs("/dev/shm", &file_system) == 0;
  return exists && file_system.f_type == TMPFS_MAGIC ? status.st_dev : 0;
}

protocol::Isolation choose_isolation(const RunOptions& options) {
  using enum protocol::Isolation;
  using Mode = protocol::FlowSettings::Mode;
  const bool is_called_for = options.lockstep != protocol::Lockstep::kOff ||
                             options.flow.mode == Mode::kStop || options.flow.mode == Mode::kReport;
  if (!options.replay.empty() || !options.isolate.value_or(is_called_for)) return kOff;
  const std::string_view obstacle = obstacle_to_isolation();
  if (!obstacle.empty() && options.isolate)
    throw Error("--isolate cannot be used here: {}", obstacle);
  return !obstacle.empty() ? kOff : options.isolate ? kStrict : kWhereBorne;
}

}  // namespace

SharedArena::SharedArena(const RunOptions& options, const std::vector<Build>& builds,
                         const std::vector<protocol::Rule>& rules) {
  require_descriptors(builds.size());
  map(choose_geometry(options, builds.size()));
  set_up(options, builds, !rules.empty());

  if (!rules.empty()) set_rules(rules);
  run().slots_used = 1;
  prepare_slot(kFirstSlot, protocol::kMaxRingSize, 0);
  if (!settings().is_replay) rings_.make(kFirstSlot, -1);
}

void SharedArena::map(protocol::Geometry geometry) {
  auto* base = static_cast<char*>(
      mmap(nullptr, geometry.control_size(), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  for (unsigned i = 0; i < geometry.part_count(); ++i) {
    const auto [offset, size] = geometry.part(i);
    const Descriptor& file = parts_.emplace_back(
        make_shared_file(i < protocol::Geometry::kFirstAreaPart ? "mvx-arena" : "mvx-areas", size));
    if (base == MAP_FAILED || mmap(base + offset, size, PROT_READ | PROT_WRITE,
                                   MAP_SHARED | MAP_FIXED, file.get(), 0) == MAP_FAILED)
      throw_errno("cannot map shared memory");
  }
  madvise(base, geometry.control_size(), MADV_DONTDUMP);
  if (geometry.has_replay) {
    replay_rings_ = make_shared_file("mvx-arena-replay",
                                     protocol::Geometry::ring_offset(geometry.ring_count()));
  }
  static_cast<Arena&>(*this) = {base, geometry};
}

protocol::Settings& SharedArena::unsealed_settings() const {
  if (is_sealed_) throw std::logic_error("the settings cannot change once a monitor has them");
  return run().settings;
}

void SharedArena::send_parts(int socket, unsigned variant, bool as_leader) const {
  is_sealed_ = true;
  for (unsigned i = 0; i < parts_.size(); ++i) {
    const bool may_write = i != 0 && (as_leader || i == geometry().part_of(variant));
    send_descriptors(socket, {share_file(parts_[i], may_write ? O_RDWR : O_RDONLY).get()});
  }
}

void SharedArena::set_up(const RunOptions& options, const std::vector<Build>& builds,
                         bool has_rules) const {
  protocol::Settings& settings = unsealed_settings();
  const bool has_variants = geometry().variant_count > 1;
  const std::uint32_t followers = (1U << builds.size()) - 2;
  settings.started_at = nanoseconds_on(CLOCK_REALTIME);
  run().leader = 0;
  settings.behaviours = protocol::Behaviours::all();
  settings.waived = options.waived;
  run().followers.members = followers | (geometry().has_tap ? 1U << geometry().tap() : 0);
  settings.is_replay = !options.replay.empty();
  settings.may_seed = !settings.is_replay;
  run().is_recorded = !options.record.empty();
  settings.rewrite = settings.rewrite_calls = !options.no_rewrite;
  settings.relaxed = options.order == Order::kRelaxed;
  settings.trap_cpuid = has_variants && can_trap_cpuid();
  choose_windows(options.layout, settings);
  for (unsigned id = 0; id < builds.size() && !settings.is_replay; ++id) {
    const unsigned place = options.layout == Layout::kSame ? 0 : id;
    settings.windows[id] = required_window(builds[id], place).value_or(settings.windows[id]);
  }
  settings.layouts_differ = has_variants && options.layout != Layout::kSame;
  settings.failover = has_variants && options.has_failover();
  settings.confined = !settings.failover || settings.is_replay;
  settings.lockstep = options.lockstep;
  settings.isolation = choose_isolation(options);
  settings.continues = options.on_divergence == OnDivergence::kContinue;
  // The spill is sparse, but counts against RLIMIT_FSIZE. Lockstep is there to make the leader
  // wait.
  settings.has_spill = options.lockstep == protocol::Lockstep::kOff &&
                       limit_on(RLIMIT_FSIZE).rlim_cur == RLIM_INFINITY;
  // mvx keeps a descriptor for each ended process.
  settings.most_ended_threads = std::min<rlim_t>(limit_on(RLIMIT_NOFILE).rlim_cur / 4, 2048);
  settings.labelling_module = find_labelling_module();
  settings.shared_memory_device = find_shared_memory_device();
  for (const FatalCall& call : fatal_calls()) settings.fatal_calls.set(call.number);
  settings.coordinator = getpid();
  settings.group = getpgrp();
  for (std::size_t i = 0; const Quirk& quirk : quirks_with(options.quirks, Mechanism::kStaleFile)) {
    for (const std::string& part : quirk.names)
      part.copy(settings.stale_files.at(i++).data(), sizeof settings.stale_files[0] - 1);
  }
  if (options.lockstep == protocol::Lockstep::kOff) {
    // The margin leaves the program time to answer its client within the timeout.
    constexpr double kShareOfTimeout = 0.95;
    run().followers.evictable = (1U << geometry().variant_count) - 1;
    run().followers.longest_hold = static_cast<ringbuf::Nanoseconds>(
        kShareOfTimeout * options.stall_timeout * ringbuf::kSecond);
  }

  // Without another build, rules can only be meant for the copies.
  const bool rules_are_for_copies = has_rules && builds.size() == options.copies();
  run().first_build = rules_are_for_copies ? 1 : (1U << options.copies()) - 1;
  run().crossbuild_variants = followers & ~run().first_build;
  settings.scatters = options.layout == Layout::kScattered;
  settings.fills_heap = options.fills_heap;
  for (unsigned id = 1; id < options.copies() && options.perturbs(); ++id) {
    run().descents[id].is_perturbed = true;
    run().crossbuild_variants |= 1U << id;
  }
  settings.has_fixed_layout = settings.reports_crashes = options.is_for_triage;
  settings.watchpoint = options.watchpoint;
  constexpr std::uint32_t kCallsOfShortRun = 256;
  settings.calls_before_rewriting = options.is_for_triage ? kCallsOfShortRun : 0;
  settings.has_other_builds =
      run().crossbuild_variants != 0 || run().is_recorded || settings.is_replay;

  for (int number = 0; struct stat & status : settings.standard_streams) fstat(number++, &status);
}

void SharedArena::set_rules(const std::vector<protocol::Rule>& rules) const {
  protocol::Rules::Set& next = run().rules.set_of(run().rules.generation + 1);
  std::ranges::copy(rules, next.storage.begin());
  next.count = rules.size();
  ++run().rules.generation;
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
    sum.turn_wait += counters.turn_wait.get();
  }
  return sum;
}

std::uint64_t SharedArena::lag_of(unsigned variant) const {
  const std::uint64_t leaders = variant == run().leader ? 0 : totals(run().leader).progress;
  return leaders - std::min(leaders, totals(variant).progress);
}

void SharedArena::answer(const protocol::Message& message) const {
  slot_of(message).answers.fetch_add(1, std::memory_order_release);
  ringbuf::futex_wake(&slot_of(message).answers);
}

void SharedArena::clear_area(unsigned variant) const {
  // An area is whole pages. This frees them, and they read as zeroes again.
  check(madvise(&header(variant),
                geometry().area_offset(variant + 1) - geometry().area_offset(variant), MADV_REMOVE),
        "cannot clear shared memory");
  run().followers.waited_for[variant] = 0;
  run().descents[variant] = {};
  // A joining follower's feeder may set its bit at the same time.
  std::atomic_ref(run().crossbuild_variants) &= ~(1U << variant);
  run().first_build &= ~(1U << variant);
}

void SharedArena::change_leader(unsigned successor, std::uint32_t followers) const {
  for (std::uint32_t i = 0; i < slots_used(); ++i) {
    protocol::VariantSlot& predecessors = slot(run().leader, i);
    predecessors.cursor.position = ring(i).head.published();
    predecessors.done = ring(i).state != protocol::SlotState::kInUse;
    ring(i).is_crashing = ring(i).runs_detached = false;
    predecessors.agreed = ring(i).holds.load();
  }
  new (&run().turn) protocol::Turn;
  new (&run().leases) protocol::LeaseTable{};
  for (unsigned variant = 0; variant < geometry().variant_count; ++variant)
    new (&header(variant).order) protocol::TicketOrder;
  // Once a build has placed its own memory, no other can repeat that.
  if ((run().crossbuild_variants & (followers | 1U << successor) & ~(1U << geometry().tap())) != 0)
    run().crossbuild_variants = ~0U;
  // The tap's thread may clear its own bit at any moment, so that bit is never written here.
  run().followers.members &= followers | 1U << geometry().tap();
  run().followers.members |= followers & ~(1U << geometry().tap());
  run().leader = successor;
}

}  // namespace mvx
