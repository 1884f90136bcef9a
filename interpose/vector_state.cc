#include "interpose/vector_state.h"

#include <cpuid.h>

#include <bit>
#include <cstddef>

#include "interpose/program_memory.h"

#define EACH_XMM(instruction) \
  ".irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n" instruction "\n.endr\n"
#define EACH_HIGH_ZMM(instruction) \
  ".irp n, 16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n" instruction "\n.endr\n"
#define EACH_MASK(instruction) ".irp n, 0,1,2,3,4,5,6,7\n" instruction "\n.endr\n"

namespace interpose {
namespace {

// The part of an XSAVE area that describes the rest: 48 bytes for software, then the header.
struct VectorStateLabel {
  static constexpr std::size_t kOffset = 464;
  static constexpr std::uint32_t kMagic = 0x46505853;
  static constexpr std::uint32_t kEndMagic = 0x46505845;

  std::uint32_t magic;
  std::uint32_t extended_size;
  std::uint64_t features;
  std::uint32_t size;
  std::uint32_t padding[7];
  std::uint64_t header[8];
};

// An XSAVE area whose header says that every component is in its initial state.
struct alignas(64) InitialVectorState {
  std::uint32_t legacy[6] = {};
  std::uint32_t mxcsr = 0x1f80;
  std::byte rest[4096] = {};
};
constexpr InitialVectorState kInitialVectorState;

constexpr std::uint64_t kProtectionKeyFeature = RIGHTS_FEATURE;
constexpr unsigned kTileDataFeature = 18;
constexpr std::uint64_t kX87Feature = 1 << 0;
constexpr std::uint64_t kSseFeature = 1 << 1;
// The mask registers and zmm16 to zmm31, which glibc's string functions leave in use.
constexpr std::uint64_t kEvexFeatures = 1 << 5 | 1 << 7;
constexpr unsigned kXgetbvInUse = 1 << 2;

// Most of the time only these registers are in use, and plain moves are several times as fast as
// XSAVE and XRSTOR. Otherwise an XSAVE area follows.
struct alignas(64) Stash {
  std::byte xmm[16][16];
  std::byte high_zmm[16][64];
  std::uint64_t masks[8];
  std::uint32_t mxcsr;
  std::uint64_t moved;  // The features whose registers are above, or none.
};

constinit std::uint64_t vector_features = 0;
constinit std::uint32_t vector_state_size = 0;
constinit std::uint32_t rights_offset = 0;  // Of PKRU in an XSAVE area.
constinit bool tells_features_in_use = false;
constinit bool has_compact_save = false;  // XSAVEC leaves out what is not in use.
constinit std::uint64_t movable_features = kSseFeature;

std::uint64_t register_features() { return vector_features & ~kProtectionKeyFeature; }

// The program has no say in the rights of an isolated thread.
std::uint64_t programs_features() { return is_isolated ? register_features() : vector_features; }

// Those that may not be in their initial state.
std::uint64_t features_in_use() {
  if (!tells_features_in_use) return register_features();
  std::uint32_t low = 0;
  std::uint32_t high = 0;
  asm volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(1));
  return (std::uint64_t{high} << 32 | low) & register_features();
}

// The return from any signal handler marks the x87 as in use. If its registers in this XSAVE area
// are as initial, XRSTOR is made to take the mark off.
void forget_unused_x87(Address area) {
  constexpr std::uint64_t kInitialControlWord = 0x37f;
  auto* const words = reinterpret_cast<std::uint64_t*>(area);
  std::uint64_t changes = (words[0] ^ kInitialControlWord) | words[1] | words[2];
  for (int i = 4; i < 20; ++i) changes |= words[i];
  if (changes == 0)
    reinterpret_cast<VectorStateLabel*>(area + VectorStateLabel::kOffset)->header[0] &=
        ~kX87Feature;
}

}  // namespace

void measure_vector_state() {
  std::uint32_t low = 0;
  std::uint32_t high = 0;
  asm volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
  vector_features = std::uint64_t{high} << 32 | low;
  // AMX tiles come last and are off limits without a permission that the program cannot get. For
  // them CPUID gives the offset, for sub-leaf 0 the total size, both in ebx.
  const bool has_tiles = (vector_features >> kTileDataFeature & 1) != 0;
  if (has_tiles) vector_features &= (std::uint64_t{1} << kTileDataFeature) - 1;
  unsigned unused = 0;
  __cpuid_count(0xd, has_tiles ? kTileDataFeature : 0, unused, vector_state_size, unused, unused);
  if (is_isolated)
    __cpuid_count(0xd, std::countr_zero(kProtectionKeyFeature), unused, rights_offset, unused,
                  unused);
  unsigned extensions = 0;
  __cpuid_count(0xd, 1, extensions, unused, unused, unused);
  tells_features_in_use = (extensions & kXgetbvInUse) != 0;
  has_compact_save = (extensions & bit_XSAVEC) != 0;
  __cpuid_count(7, 0, unused, extensions, unused, unused);
  if ((extensions & bit_AVX512BW) != 0) movable_features |= kEvexFeatures;
}

std::uint32_t saved_vector_state_size() {
  return vector_state_size + sizeof VectorStateLabel::kEndMagic;
}

bool save_vector_state(Address area) {
  const VectorStateLabel label{VectorStateLabel::kMagic,
                               saved_vector_state_size(),
                               vector_features,
                               vector_state_size,
                               {},
                               {}};
  if (!store(area + VectorStateLabel::kOffset, label) ||
      !store(area + vector_state_size, VectorStateLabel::kEndMagic) ||
      is_guarded(area, vector_state_size, true) || mvx_xsave(area, programs_features()) != 0)
    return false;
  // The area is to look as it would without isolation.
  constexpr std::uint32_t kUsualRights = 0x55555554;
  return !is_isolated || set_saved_rights(area, kUsualRights);
}

bool restore_vector_state(Address area, std::uint64_t features) {
  return !is_guarded(area, vector_state_size, false) &&
         mvx_xrstor(area, features & programs_features()) == 0;
}

void save_own_vector_state(void* area) {
  const OwnMemory own;
  save_vector_state(address_of(area));
}

bool restore_own_vector_state(const void* area) {
  const OwnMemory own;
  return restore_vector_state(address_of(area));
}

bool set_saved_rights(Address area, std::uint32_t rights) {
  const Address present = area + VectorStateLabel::kOffset + offsetof(VectorStateLabel, header);
  return store(area + rights_offset, rights) &&
         store(present, load<std::uint64_t>(present).value_or(0) | kProtectionKeyFeature);
}

bool restore_into_frame(Address frame, Address area, std::uint64_t features) {
  mvx_xrstor(frame, register_features());
  const bool has_worked = restore_vector_state(area, features);
  mvx_xsave(frame, register_features());
  return has_worked;
}

void reset_vector_state() { mvx_xrstor(address_of(&kInitialVectorState), register_features()); }

void stash_vector_state(Address area) {
  Stash& stash = *reinterpret_cast<Stash*>(area);
  const std::uint64_t in_use = features_in_use();
  stash.moved = 0;
  if ((in_use & ~movable_features) == 0) {
    stash.moved = (in_use & kEvexFeatures) != 0 ? movable_features : kSseFeature;
    if (stash.moved != kSseFeature) {
      asm volatile(EACH_HIGH_ZMM("vmovaps %%zmm\\n, 64*(\\n-16)(%0)")
                       EACH_MASK("kmovq %%k\\n, 8*\\n(%1)")
                   :
                   : "r"(stash.high_zmm), "r"(stash.masks)
                   : "memory");
    }
    asm volatile(EACH_XMM("movaps %%xmm\\n, 16*\\n(%1)") "stmxcsr %0"
                 : "=m"(stash.mxcsr)
                 : "r"(stash.xmm)
                 : "memory");
  } else if (!has_compact_save) {
    mvx_xsave(area + sizeof stash, register_features());
  } else {
    asm volatile("xsavec64 (%0)"
                 :
                 : "r"(area + sizeof stash), "a"(register_features()), "d"(0)
                 : "memory");
  }
}

void unstash_vector_state(Address area) {
  const Stash& stash = *reinterpret_cast<const Stash*>(area);
  if (stash.moved == 0) {
    forget_unused_x87(area + sizeof stash);
    mvx_xrstor(area + sizeof stash, register_features());
    return;
  }
  if ((features_in_use() & ~stash.moved) != 0) reset_vector_state();
  if (stash.moved != kSseFeature) {
    asm volatile(EACH_HIGH_ZMM("vmovaps 64*(\\n-16)(%0), %%zmm\\n")
                     EACH_MASK("kmovq 8*\\n(%1), %%k\\n")
                 :
                 : "r"(stash.high_zmm), "r"(stash.masks)
                 : "memory");
  }
  asm volatile(EACH_XMM("movaps 16*\\n(%1), %%xmm\\n") "ldmxcsr %0"
               :
               : "m"(stash.mxcsr), "r"(stash.xmm)
               : "memory");
}

}  // namespace interpose
