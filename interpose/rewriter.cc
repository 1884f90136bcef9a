#include "interpose/rewriter.h"

#include <sys/mman.h>

#include <algorithm>
#include <utility>

#include "interpose/address_space.h"
#include "interpose/code_writer.h"
#include "interpose/handler.h"
#include "interpose/program_memory.h"
#include "interpose/protection.h"

namespace interpose {
namespace {

constexpr Attributes kStubPage{.protection = kCodeProtection, .stubs = true};
constexpr std::size_t kMaxMovedSize = 48;

// Bytes of the program's that were overwritten.
struct Overwrite {
  Range range;
  JumpBytes original;
};

struct Patch {
  Overwrite site;
  Overwrite padding;  // Empty unless the jump goes by way of padding.
  Range jump;         // The site and the bytes that it borrows.
  Range stub;
  Event event;
  std::uint32_t faults = 0;  // Of a site that has no stub.

  bool depends_on(Range range) const {
    return jump.overlaps(range) || padding.range.overlaps(range) || stub.overlaps(range);
  }
};

constinit std::array<Patch, 8192> patch_storage{};
constinit std::size_t patch_count = 0;
constinit Address return_stub = 0;

// Patched bytes of code that has been replaced. The program may have copied them first, as tools
// that move a program's text to huge pages do, and may yet put that copy in the same place.
struct FormerPatch {
  Overwrite overwrite;
  std::uint64_t patched;  // The 8 bytes from its start.
  bool is_back;
};
constinit std::array<FormerPatch, 8192> former_storage{};
constinit std::size_t former_count = 0;

std::span<Patch> patches() { return std::span(patch_storage).first(patch_count); }

const Patch* patch_depending_on(Range range) {
  const auto found =
      std::ranges::find_if(patches(), [&](const Patch& patch) { return patch.depends_on(range); });
  return found != patches().end() ? &*found : nullptr;
}

Code code_at(Range range) {
  return {reinterpret_cast<const std::uint8_t*>(range.start), range.size()};
}

// The run of patchable code around an address.
Range patchable_around(Address address) {
  const Mapping* mapping = address_map().find(address);
  if (mapping == nullptr) return {};
  const Attributes& attributes = mapping->attributes;
  const bool is_patchable =
      attributes.protection == kCodeProtection && !attributes.shared && !attributes.stubs;
  return is_patchable ? mapping->range : Range{};
}

void remember_patches_in(Range range) {
  for (const Patch& patch : patches()) {
    for (const Overwrite& overwrite : {patch.site, patch.padding}) {
      if (overwrite.range.size() == 0 || !range.contains(overwrite.range)) continue;
      if (const auto patched = load<std::uint64_t>(overwrite.range.start))
        former_storage[former_count++ % former_storage.size()] = {overwrite, *patched, false};
    }
  }
}

// Sites in `doomed` are about to be unmapped.
void undo_depending_on(Range range, Range is_meant_to_die = {}) {
  while (const Patch* found = patch_depending_on(range)) {
    const Patch patch = *found;
    patch_storage[found - patch_storage.data()] = patch_storage[--patch_count];
    if (is_meant_to_die.contains(patch.site.range)) continue;
    handle_undone_patch(patch.event);
    for (const Overwrite& overwrite : {patch.site, patch.padding}) {
      if (overwrite.range.size() == 0) continue;
      undo_depending_on(overwrite.range);  // A neighbour may have borrowed the patched bytes.
      write_code(overwrite.range.start, Code(overwrite.original).first(overwrite.range.size()));
    }
  }
}

// Isolation has pages of its own, to which it moves instructions.
bool has_other_stubs(Range pages) {
  return std::ranges::any_of(address_map().overlapping(pages), [](const Mapping& mapping) {
    return mapping.attributes != kStubPage;
  });
}

// The first place for a stub that starts in `window`.
std::optional<Address> find_stub_place(Range window, std::size_t size) {
  for (Address place = window.start; place < window.end;) {
    const Range stub{place, place + size};
    const Range pages = pages_of(place, size);
    if (const Patch* other = patch_depending_on(stub);
        other != nullptr && other->stub.overlaps(stub)) {
      place = other->stub.end;
    } else if (!is_spare(pages) || has_other_stubs(pages) ||
               (pages.size() > kPageSize && window.end > pages.end - kPageSize)) {
      place = align_down(place) + kPageSize;
      if (place == 0) break;
    } else {
      return place;
    }
  }
  return std::nullopt;
}

// For a full jump, which reaches anywhere near.
std::optional<Address> find_stub_place_near(Range code, std::size_t size) {
  for (std::size_t distance = kMiB; distance <= kGiB; distance *= 2) {
    const Address start = align_down(code.start + distance, kMiB);
    if (const auto place = find_stub_place({start, start + 4 * kPageSize}, size)) return place;
  }
  return std::nullopt;
}

bool write_stub(Address place, Code stub) {
  const Range pages = pages_of(place, stub.size());
  if (!address_map().has_room()) return false;
  if (address_map().overlapping(pages).empty()) {
    if (!map_code(pages, place, stub)) return false;
    address_map().assign(pages, kStubPage);
    return true;
  }
  for (Address page = pages.start; page < pages.end; page += kPageSize) {
    if (address_map().find(page) != nullptr) continue;
    if (!map_code({page, page + kPageSize}, page, {})) return false;
    address_map().assign({page, page + kPageSize}, kStubPage);
  }
  return write_code(place, stub);
}

bool overwrite(Overwrite& record, Address address, Code bytes) {
  record.range = {address, address + bytes.size()};
  std::ranges::copy(code_at(record.range), record.original.begin());
  return write_code(address, bytes);
}

// The site is written last, when all that it leads to is there.
bool install(Range jump, Code site_bytes, Address place, Code stub, Address padding = 0) {
  Patch patch{.site = {},
              .padding = {},
              .jump = jump,
              .stub = {place, place + stub.size()},
              .event = Event{event_of_stub(stub)}};
  if (patch_count == patch_storage.size() || !may_be_code(stub) ||
      (is_isolated && guarded::has_disarmed(jump)) || !write_stub(place, stub) ||
      (padding != 0 && !overwrite(patch.padding, padding, full_jump(padding, place))) ||
      !overwrite(patch.site, jump.start, site_bytes)) {
    return false;
  }
  patch_storage[patch_count++] = patch;
  return true;
}

bool try_borrowing(Address site, Range code, Code stub) {
  if (site + kPrefixedJumpSize > code.end) return false;
  const Code following = code_at({site + kSiteSize, site + kPrefixedJumpSize});
  const Range window = punned_window(site, following);
  if (const auto place = find_stub_place(window, stub.size())) {
    return install({site, site + kJumpSize}, punned_jump(window, *place), *place, stub);
  }
  const Address target = prefixed_target(site, following);
  return find_stub_place({target, target + 1}, stub.size()) &&
         install({site, site + kPrefixedJumpSize}, kPrefixedJump, target, stub);
}

bool try_padding(Address site, Range code, Code stub) {
  // Searches a copy in which padding that is already in use looks untouched.
  std::array<std::uint8_t, 384> copy;
  const Range near{std::max(code.start, site - copy.size() / 2),
                   std::min(code.end, site + copy.size() / 2)};
  if (!copy_from_program(copy.data(), near.start, near.size())) return false;
  for (const Patch& patch : patches()) {
    const Range used = patch.padding.range;
    if (near.contains(used))
      std::ranges::copy(patch.padding.original, &copy[used.start - near.start]);
  }
  for (Address from = 0;;) {
    const auto padding = find_padding(Code(copy).first(near.size()), near.start, site, from);
    if (!padding) return false;
    from = *padding + 1;
    if (patch_depending_on({*padding, *padding + kJumpSize}) != nullptr) continue;
    const auto place = find_stub_place_near(near, stub.size());
    return place &&
           install({site, site + kSiteSize}, short_jump(site, *padding), *place, stub, *padding);
  }
}

bool jump_to_gate(Range site, Range code, Event event) {
  // A site just before this one gives way, and borrows the new bytes when it next traps.
  undo_depending_on({site.start, site.start + kSiteSize});
  const StubBytes stub = make_stub(static_cast<std::uint8_t>(event), site.end);
  return try_borrowing(site.start, code, stub) || try_padding(site.start, code, stub);
}

Patch* patch_at(Address site) {
  const auto found =
      std::ranges::find(patches(), site, [](const Patch& patch) { return patch.jump.start; });
  return found != patches().end() ? &*found : nullptr;
}

}  // namespace

void rewrite_site(Address site, Code instruction, Event event) {
  const Range code = patchable_around(site);
  const Range own{site, site + instruction.size()};
  if (code.contains(own) && std::ranges::equal(code_at(own), instruction))
    jump_to_gate(own, code, event);
}

bool make_site_fault(Address site, Event event) {
  constexpr SiteBytes kHalt = {0xf4, 0xf4};
  Patch patch{
      .site = {}, .padding = {}, .jump = {site, site + kSiteSize}, .stub = {}, .event = event};
  if (patch_count == patch_storage.size() || !patchable_around(site).contains(patch.jump) ||
      !overwrite(patch.site, site, kHalt)) {
    return false;
  }
  patch_storage[patch_count++] = patch;
  return true;
}

Event event_of_faulting_site(Address site) {
  const Patch* patch = patch_at(site);
  return patch != nullptr && patch->stub.size() == 0 ? patch->event : Event::kNone;
}

void count_fault(Range site) {
  // A stub's page costs as much as this many faults, and most such sites run once.
  constexpr std::uint32_t kFaultsPerStub = 4;
  Patch& patch = *patch_at(site.start);
  if (++patch.faults != kFaultsPerStub) return;
  // The site's own bytes must not come back even for a moment, so its patch is replaced, not
  // undone.
  const Patch faulting = std::exchange(patch, patch_storage[--patch_count]);
  if (jump_to_gate(site, patchable_around(site.start), faulting.event)) {
    patch_at(site.start)->site = faulting.site;
  } else {
    patch_storage[patch_count++] = faulting;
  }
}

bool is_rewritten(Address site) { return patch_at(site) != nullptr; }

bool has_patch_in(Range range) { return patch_depending_on(range) != nullptr; }

Address detour_code(Range replaced, Code moved, std::size_t displacement_at, Event event) {
  const Address address = replaced.start;
  if (!patchable_around(address).contains(replaced) || moved.size() > kMaxMovedSize) return 0;
  undo_depending_on(replaced);

  // The entry stub, the moved instructions and a jump back; then a return stub.
  std::array<std::uint8_t, 2 * kStubSize + kMaxMovedSize + kJumpSize> stub;
  const std::size_t size = 2 * kStubSize + moved.size() + kJumpSize;
  const auto place = find_stub_place_near(replaced, size);
  if (!place) return 0;
  const Address moved_start = *place + kStubSize;
  auto add = [out = stub.begin()](Code bytes) mutable { out = std::ranges::copy(bytes, out).out; };
  add(make_stub(static_cast<std::uint8_t>(event), moved_start));
  add(moved);
  if (displacement_at != 0)
    *reinterpret_cast<std::uint32_t*>(&stub[kStubSize + displacement_at]) += address - moved_start;
  add(full_jump(moved_start + moved.size(), replaced.end));
  add(make_stub(static_cast<std::uint8_t>(Event::kDetourReturn), 0));
  if (!install(replaced, full_jump(address, *place), *place, Code(stub).first(size))) return 0;
  return_stub = *place + size - kStubSize;
  return moved_start;
}

Address detour_return_stub() { return return_stub; }

bool is_return_stub(Address address) {
  const auto code = load<StubBytes>(address);
  return code && starts_stub(*code) && Event{event_of_stub(*code)} == Event::kDetourReturn;
}

void unpatch_copied_code(Range range) {
  const std::span formers =
      std::span(former_storage).first(std::min(former_count, former_storage.size()));
  // All are compared first, since the 8 bytes of one may hold the next.
  for (FormerPatch& former : formers) {
    former.is_back = former.overwrite.range.size() != 0 && range.contains(former.overwrite.range) &&
                     load<std::uint64_t>(former.overwrite.range.start) == former.patched;
  }
  for (FormerPatch& former : formers) {
    if (!former.is_back) continue;
    const Range place = former.overwrite.range;
    const Code original = Code(former.overwrite.original).first(place.size());
    if (copy_to_program(place.start, original.data(), original.size()) ||
        (patchable_around(place.start).contains(place) && write_code(place.start, original))) {
      former = {};
      handle_undone_patch(Event::kRdtsc);
      handle_undone_patch(Event::kCpuid);
    }
  }
}

void withdraw_from(Range range, bool unmapping) {
  if (unmapping) remember_patches_in(range);
  undo_depending_on(range, unmapping ? range : Range{});
  if (is_isolated && !unmapping) guarded::rearm(range);
  for (const Mapping mapping : address_map().overlapping(range)) {
    if (!mapping.attributes.stubs) continue;
    const Range pages{std::max(mapping.range.start, range.start),
                      std::min(mapping.range.end, range.end)};
    sys(SYS_munmap, pages.start, pages.size());
    address_map().erase(pages);
  }
}

void undo_patches_in(Range range) { undo_depending_on(range); }

void unpatch_copy(std::span<std::uint8_t> copy, Address start) {
  for (const Patch& patch : patches()) {
    for (const Overwrite& overwrite : {patch.site, patch.padding}) {
      for (std::size_t i = 0; i < overwrite.range.size(); ++i) {
        if (const Address at = overwrite.range.start + i - start; at < copy.size())
          copy[at] = overwrite.original[i];
      }
    }
  }
}

void carry_patches(Carrier& carrier) {
  carrier.carry_moved(return_stub);
  for (Patch& patch : carrier.carry_first(patch_storage, patch_count))
    carrier.move(patch.site.range, patch.padding.range, patch.jump, patch.stub);
}

void move_stubs(const Carrier& carrier) {
  const CodeBatch batch;
  const auto move_stub = [&](Address place) {
    if (const std::optional<StubBytes> stub = load<StubBytes>(place))
      write_code(place, make_stub(event_of_stub(*stub), carrier.moved(next_of_stub(*stub))));
  };
  for (const Patch& patch : patches()) {
    if (patch.stub.size() == 0) continue;
    move_stub(patch.stub.start);
    // A detour's ends with one for its return. The run that has made them may have been isolated.
    if (patch.stub.size() > kStubSize) move_stub(patch.stub.end - kStubSize);
  }
}

void for_each_patched_range(void* context, void (*visit)(void*, Range)) {
  for (const Patch& patch : patches()) {
    visit(context, patch.site.range);
    if (patch.padding.range.size() != 0) visit(context, patch.padding.range);
  }
}

bool is_at_stub(const Thread& thread) {
  const auto code = load<std::array<std::uint8_t, 8>>(thread.registers.rip);
  return code && starts_stub(*code);
}

}  // namespace interpose
