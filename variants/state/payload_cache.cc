#include "variants/state/payload_cache.h"

#include <sys/mman.h>

#include <array>
#include <bit>
#include <utility>

namespace variants {
namespace {

using protocol::CachedDetail;

// Data that only passes through comes twice, when it is read and when it is written.
constexpr std::uint8_t kSightingsToKeep = 3;
// A copy that has been of use outlasts this many others that want its place.
constexpr std::uint8_t kMostCredit = 4;

struct Tally {
  std::uint32_t fingerprint;
  std::uint8_t count;
};

struct Copy {
  Frame frame;
  std::array<std::byte, ringbuf::kMaxFrameSize> bytes;
};

// It is mapped at its first use, and takes memory only for the copies that it has.
struct Cache {
  // These two are the leader's.
  std::array<Tally, 1024> sightings;
  std::array<Tally, CachedDetail::kSlots> credits;
  std::array<Copy, CachedDetail::kSlots> copies;
};
static_assert(sizeof(Cache) <= Replica::kCacheSize);

MVX_PER_THREAD PerThread<Cache*> caches;

Cache* cache_of(const Replica& replica) {
  Cache*& cache = caches.of(replica);
  if (likely(cache != nullptr)) return cache;
  // Shared memory does not count against the program's RLIMIT_DATA.
  const long start =
      interpose::map_own_memory(replica.cache_address(), sizeof(Cache), PROT_READ | PROT_WRITE,
                                MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED);
  if (failed(start)) return nullptr;
  for (const int advice : {MADV_DONTFORK, MADV_DONTDUMP})
    sys(SYS_madvise, start, sizeof(Cache), advice);
  return cache = reinterpret_cast<Cache*>(start);
}

// A few words are enough to guess which copy a piece may be.
std::uint32_t fingerprint_of(Address address, std::size_t size) {
  constexpr std::size_t kSamples = 4;
  std::uint64_t hash = size;
  for (std::size_t i = 0; i < kSamples; ++i) {
    const Address place = address + (size - sizeof hash) * i / (kSamples - 1);
    hash = std::rotl(hash ^ load<std::uint64_t>(place).value_or(0), 23) * 0x9e3779b97f4a7c15;
  }
  return hash >> 32;
}

bool deserves_place(Tally& sighting, Tally& credit, std::uint32_t fingerprint) {
  if (std::exchange(sighting.fingerprint, fingerprint) != fingerprint) sighting.count = 0;
  if (++sighting.count < kSightingsToKeep) return false;
  sighting.count = 0;
  if (credit.count != 0) --credit.count;
  return credit.count == 0;
}

}  // namespace

bool record_through_cache(Replica& replica, Address address, std::size_t size, bool is_output,
                          bool is_last) {
  Cache* cache = cache_of(replica);
  if (cache == nullptr || interpose::is_guarded(address, size, false)) return false;
  const std::uint32_t fingerprint = fingerprint_of(address, size);
  const std::uint8_t slot = fingerprint >> 24;
  const auto detail =
      std::bit_cast<std::uint16_t>(CachedDetail{slot, is_output, is_last, false, 0});
  Tally& credit = cache->credits[slot];
  Copy& copy = cache->copies[slot];
  if (credit.count != 0 && credit.fingerprint == fingerprint && copy.frame.size == size &&
      mvx_common_prefix(address_of(copy.bytes.data()), address, size) == static_cast<long>(size)) {
    credit.count = kMostCredit;
    replica.writer.mark<frames::Cached>(detail);
    return true;
  }
  if (!deserves_place(cache->sightings[fingerprint % cache->sightings.size()], credit,
                      fingerprint) ||
      !copy_from_program(copy.bytes.data(), address, size))
    return false;
  credit = {fingerprint, 1};
  copy.frame.size = size;
  const auto fill = [&](std::byte* to) {
    return __builtin_memcpy(to, copy.bytes.data(), size) != nullptr;
  };
  return replica.writer.write_whole<frames::Cached>(size, fill, detail);
}

void restart_cache(const Replica& replica) {
  if (Cache* cache = caches.of(replica)) cache->credits = {};
}

bool free_cache(const Replica& replica) {
  if (std::exchange(caches.of(replica), nullptr) == nullptr) return false;
  sys(SYS_munmap, replica.cache_address(), sizeof(Cache));
  return true;
}

void erase_cache(Replica& replica) {
  if (free_cache(replica) && replica.records())
    replica.writer.mark<frames::Cached>(
        std::bit_cast<std::uint16_t>(CachedDetail{0, false, false, true, 0}));
}

void expand_cached(Replica& replica, const Frame& frame) {
  const auto detail = std::bit_cast<CachedDetail>(frame.detail);
  if (detail.erases) {
    free_cache(replica);
    return replica.reader.pop();
  }
  Cache* cache = cache_of(replica);
  if (cache == nullptr) fail("no memory for the monitor");
  Copy& copy = cache->copies[detail.slot];
  if (frame.size != 0) {
    copy.frame.size = std::min<std::size_t>(frame.size, copy.bytes.size());
    __builtin_memcpy(copy.bytes.data(), frame.body(), copy.frame.size);
  }
  copy.frame.tag = detail.is_output ? frames::Output::kTag : frames::Input::kTag;
  copy.frame.detail = detail.is_last ? protocol::kLastPiece : 0;
  replica.reader.pop();
  replica.reader.reread(copy.frame.footprint());
}

}  // namespace variants
