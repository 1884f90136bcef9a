#include "variants/memory/fills.h"

#include <algorithm>
#include <bit>

#include "variants/memory/file_contents.h"
#include "variants/memory/mirrors.h"

namespace variants {
namespace {

using protocol::FilledPages;

static_assert(protocol::PageStores::kSize == kPageSize);
constexpr std::uint64_t kRegionSize = 64 * kPageSize;

protocol::Mirror& mirror_at(std::uint32_t index) { return the_variant.run().mirrors[index]; }

// The entry for a region, or if there is none and `makes` is set, a new one. With a full table it
// is null, so that region is sent again by each process that uses it.
FilledPages* find_entry(std::uint32_t mirror, std::uint64_t region, bool makes) {
  constexpr std::size_t kLongestProbe = 64;
  auto& table = the_variant.run().filled_pages;
  const FilledPages wanted{mirror, mirror_at(mirror).generation, region, 0};
  // Neighbouring regions have neighbouring entries, which keeps most of the table untouched.
  const std::uint64_t hash = ((region / 16) << 12 | mirror) * 0x9e3779b97f4a7c15 >> 40;
  FilledPages* free = nullptr;
  for (std::size_t i = 0; i < kLongestProbe; ++i) {
    FilledPages& entry = table[((hash + i) * 16 + region % 16) % table.size()];
    if (entry.mirror == mirror && entry.generation == wanted.generation && entry.region == region)
      return &entry;
    const bool is_stale = entry.generation == 0 || entry.mirror >= protocol::kMaxMirrors ||
                          entry.generation != mirror_at(entry.mirror).generation;
    if (is_stale && free == nullptr) free = &entry;
    if (entry.generation == 0) break;
  }
  if (!makes || free == nullptr) return nullptr;
  *free = wanted;
  return free;
}

void mark_filled(std::uint32_t mirror, Range offsets) {
  mirror_at(mirror).filled_end = std::max(mirror_at(mirror).filled_end, offsets.end);
  ++mirror_at(mirror).fill_count;
  while (offsets.start < offsets.end) {
    const std::uint64_t first = offsets.start % kRegionSize / kPageSize;
    const std::uint64_t count = std::min(offsets.size() / kPageSize, 64 - first);
    if (FilledPages* entry = find_entry(mirror, offsets.start / kRegionSize, true))
      entry->pages |= UINT64_MAX >> (64 - count) << first;
    offsets.start += count * kPageSize;
  }
}

// A mirror starts as zeroes, so those need not be sent.
void send_pages(Replica& replica, std::uint32_t mirror, std::uint64_t offset, Range memory) {
  for (Address page = memory.start; page < memory.end; page += kPageSize, offset += kPageSize) {
    const std::size_t size = std::min(kPageSize, memory.end - page);
    if (is_all_zero({reinterpret_cast<const std::byte*>(page), size})) continue;
    replica.writer.write_in_place<frames::Fill>([&](protocol::PageFill& fill) {
      fill.mirror = mirror;
      fill.generation = mirror_at(mirror).generation;
      fill.offset = offset;
      __builtin_memcpy(fill.bytes.data(), reinterpret_cast<const void*>(page), size);
      std::ranges::fill(std::span(fill.bytes).subspan(size), std::byte{});
    });
  }
}

void for_each_unfilled(std::uint32_t mirror, Range offsets, auto visit) {
  while (offsets.start < offsets.end) {
    const FillRun run = first_fill_run(mirror, offsets);
    if (!run.is_filled) visit(run.offsets);
    offsets.start = run.offsets.end;
  }
}

}  // namespace

FillRun first_fill_run(std::uint32_t mirror, Range offsets) {
  if (offsets.start >= mirror_at(mirror).unsent_end) return {offsets, true};
  offsets.end = std::min(offsets.end, mirror_at(mirror).unsent_end);
  std::optional<bool> is_filled;
  for (std::uint64_t at = offsets.start; at < offsets.end;) {
    if (at >= mirror_at(mirror).filled_end)
      return is_filled == true ? FillRun{{offsets.start, at}, true} : FillRun{offsets, false};
    const FilledPages* entry = find_entry(mirror, at / kRegionSize, false);
    const std::uint64_t first = at % kRegionSize / kPageSize;
    const std::uint64_t pages = entry != nullptr ? entry->pages >> first : 0;
    if (!is_filled) is_filled = (pages & 1) != 0;
    const std::uint64_t same = *is_filled ? std::countr_one(pages) : std::countr_zero(pages);
    at += std::min(same, 64 - first) * kPageSize;
    if (same < 64 - first) return {{offsets.start, std::min(at, offsets.end)}, *is_filled};
  }
  return {offsets, is_filled.value_or(true)};
}

void fill_from_file(Replica& replica, std::uint32_t mirror, Range offsets, int descriptor) {
  for_each_unfilled(mirror, offsets, [&](Range run) {
    read_file(replica, descriptor, run, [&](std::uint64_t offset, Range memory) {
      send_pages(replica, mirror, offset, memory);
    });
    mark_filled(mirror, run);
  });
}

void fill_from_memory(Replica& replica, std::uint32_t mirror, Range offsets, Address origin) {
  for_each_unfilled(mirror, offsets, [&](Range run) {
    for (std::uint64_t at = run.start; at < run.end && lies_within_file(origin + at);
         at += kPageSize)
      send_pages(replica, mirror, at, {origin + at, origin + at + kPageSize});
    mark_filled(mirror, run);
  });
}

void take_fill(const Replica& replica, const protocol::PageFill& fill) {
  if (fill.mirror >= protocol::kMaxMirrors) return;
  if (sys(SYS_pwrite64, mirror_descriptor(replica, fill.mirror, fill.generation), fill.bytes.data(),
          kPageSize, fill.offset) != kPageSize)
    fail("no memory for a follower's copy of a file");
}

}  // namespace variants
