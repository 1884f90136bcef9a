#include "interpose/isolation/disarming.h"

#include <algorithm>
#include <atomic>

#include "interpose/address_space.h"
#include "interpose/code_writer.h"
#include "interpose/guest_calls.h"
#include "interpose/handler.h"
#include "interpose/isolation/code_guard.h"
#include "interpose/isolation/displaced.h"
#include "interpose/isolation/scanner.h"
#include "interpose/lock.h"
#include "interpose/rewriter.h"
#include "interpose/traps.h"

namespace interpose::guarded {
namespace {

constexpr std::uint8_t kHalt = 0xf4;
constexpr std::string_view kHiddenInstruction =
    "its code holds the bytes of WRPKRU, XRSTOR or WRGSBASE where mvx cannot do without them";

// It stays when its code goes, since the program may put a copy of that in the same place.
struct Site {
  Range range;
  Displaced::Bytes bytes;
  Range copy;  // Of the instruction alone.
};

// A row is complete before it counts, and only its copy and its bytes ever change.
constinit std::array<Site, 1024> storage{};
constinit std::atomic<std::size_t> site_count = 0;
// The guest adds rows without the_lock.
constinit Lock adding_lock;

std::span<Site> sites() { return std::span(storage).first(site_count); }

bool is_halted(const Site& site) {
  Displaced::Bytes now;
  copy_code(now, site.range.start);
  return std::ranges::all_of(std::span(now).first(site.range.size()),
                             [](std::uint8_t byte) { return byte == kHalt; });
}

Site* add_site(Range range, Code bytes) {
  adding_lock.lock();
  auto* site = std::ranges::find(storage.data(), storage.data() + site_count, range, &Site::range);
  const bool has_room = site != storage.end();
  if (has_room) {
    site->range = range;
    std::ranges::copy(bytes.first(range.size()), site->bytes.begin());
    if (site == storage.data() + site_count) ++site_count;
  }
  adding_lock.unlock();
  return has_room ? site : nullptr;
}

bool is_guests(Address address) { return guest_range().contains(address); }

// The page is within reach of what the instruction addresses.
Address map_page_near(Address address) {
  if (is_guests(address)) {
    const long page =
        call_for_guest(current_thread(), SYS_mmap,
                       {0, kPageSize, kCodeProtection, MAP_PRIVATE | MAP_ANONYMOUS, UINT64_MAX});
    return failed(page) ? 0 : page;
  }
  // The rewriter takes the first pages at such distances.
  for (std::size_t distance = kMiB; distance <= kGiB; distance *= 2) {
    const Address start = align_down(address + distance, kMiB);
    for (Address page = start + kMiB / 2; page < start + kMiB; page += kPageSize) {
      const Range range{page, page + kPageSize};
      if (!is_spare(range) || !address_map().overlapping(range).empty() ||
          !address_map().has_room() || !map_code(range, page, {}))
        continue;
      address_map().assign(
          range,
          {.protection = kCodeProtection, .stubs = true, .contents = Attributes::kUntouched});
      return page;
    }
  }
  return 0;
}

// The program may have mapped something else over the last one.
bool make_copy(Site& site, const Displaced& instruction) {
  std::optional<Displaced::Copy> wanted = instruction.copy_at(site.copy.start);
  Displaced::Copy::Bytes found{};
  copy_code(found, site.copy.start);
  if (site.copy.start != 0 && wanted && found == wanted->bytes) return true;
  const Address page = map_page_near(site.range.start);
  wanted = page != 0 ? instruction.copy_at(page) : std::nullopt;
  if (!wanted || !write_code(page, wanted->bytes)) return false;
  site.copy = {page, page + wanted->size};
  return true;
}

Outcome run(Site& site, ucontext_t& context) {
  const Displaced instruction(site.range.start, site.bytes);
  if (instruction.is_emulated())
    return instruction.emulate(context) ? Outcome::kDone : Outcome::kNotOurs;
  if (!make_copy(site, instruction)) return Outcome::kNotOurs;
  instruction.prepare_copy(current_thread());
  registers_of(context).rip = site.copy.start;
  return Outcome::kRedirected;
}

}  // namespace

bool disarm(Address place, Address rip) {
  constexpr std::size_t kRunUp = 512;
  const Range bytes{place, place + kKeyInstructionSize};
  if (!is_guests(place) && has_patch_in(bytes)) {
    undo_patches_in(bytes);
    return true;
  }
  Address start = place - kRunUp;
  if (code_protection_at(start) == 0) start = align_up(start);
  std::array<std::uint8_t, kRunUp + Instruction::kMaxSize> code;
  copy_code(code, start);
  if (!is_guests(place)) unpatch_copy(code, start);
  const std::optional<Range> offsets = find_enclosing_instruction(code, place - start, rip - start);
  const Site* site = offsets ? add_site({start + offsets->start, start + offsets->end},
                                        Code(code).subspan(offsets->start))
                             : nullptr;
  if (site == nullptr) return lapse(kHiddenInstruction);
  if (!is_guests(place)) undo_patches_in(site->range);
  Displaced::Bytes halts;
  halts.fill(kHalt);
  return write_code(site->range.start, Code(halts).first(site->range.size()));
}

Outcome run_disarmed(ucontext_t& context) {
  const Address rip = registers_of(context).rip;
  // One that has been made anew may be of another size.
  const auto site = std::ranges::find_if(sites().rbegin(), sites().rend(), [&](const Site& each) {
    return each.range.start == rip && is_halted(each);
  });
  if (site == sites().rend()) return Outcome::kNotOurs;
  const Outcome outcome = run(*site, context);
  if (outcome != Outcome::kNotOurs || Displaced(rip, site->bytes).is_emulated()) return outcome;
  if (!lapse(kHiddenInstruction))
    fail(
        "the program cannot be isolated, since an instruction holds the bytes of WRPKRU, XRSTOR or "
        "WRGSBASE");
  rearm(site->range);
  return Outcome::kRedirected;
}

Outcome run_store_to_code(ucontext_t& context, Address target) {
  const Address rip = registers_of(context).rip;
  const Range page = pages_of(target, 1);
  rearm(page);
  open_code(page);
  Displaced::Bytes bytes;
  copy_code(bytes, rip);
  const Range own{rip, rip + decode(bytes).value_or(Instruction{}).size};
  if (has_lapsed || !own.overlaps(page)) return Outcome::kRedirected;
  Site* site = add_site(own, bytes);
  const Outcome outcome = site != nullptr ? run(*site, context) : Outcome::kNotOurs;
  if (outcome != Outcome::kNotOurs) return outcome;
  if (!lapse("an instruction writes to its own page"))
    fail("the program cannot be isolated, since an instruction writes to its own page");
  return Outcome::kRedirected;
}

Address original_of(Address rip) {
  for (const Site& site : sites()) {
    if (site.copy.start != 0 && (rip == site.copy.start || rip == site.copy.end))
      return rip == site.copy.start ? site.range.start : site.range.end;
  }
  return rip;
}

bool has_disarmed(Range range) {
  return std::ranges::any_of(sites(), [&](const Site& site) { return site.range.overlaps(range); });
}

void rearm(Range range) {
  for (const Site& site : sites()) {
    if (site.range.overlaps(range) && is_halted(site))
      write_code(site.range.start, Code(site.bytes).first(site.range.size()));
  }
}

}  // namespace interpose::guarded
