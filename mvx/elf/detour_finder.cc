#include "mvx/elf/detour_finder.h"

#include <algorithm>
#include <bit>
#include <string_view>

#include "mvx/elf/decoder.h"

namespace mvx {
namespace {

constexpr std::size_t kJumpSize = 5;

using Kind = protocol::Detour::Kind;

struct Wanted {
  std::string_view name;
  Kind kind;
  std::uint8_t buffer_argument = 0;
  std::uint8_t size_argument = 0;
  // The place is after this many direct calls, counted from the start of the function.
  int calls_before = 0;
};

constexpr Wanted kWanted[] = {
    // OpenSSL mixes an address into its generator.
    {"RAND_bytes_ex", Kind::kOutput, 1, 2},
    {"RAND_priv_bytes_ex", Kind::kOutput, 1, 2},
    {"RAND_bytes", Kind::kOutput, 0, 1},
    {"RAND_priv_bytes", Kind::kOutput, 0, 1},
    // So does HAProxy.
    {"ha_random_seed", Kind::kSeed, 0, 1},
    // Lua calls time(), and then hashes some addresses to seed its tables.
    {.name = "lua_newstate", .kind = Kind::kSeedInEax, .calls_before = 2},
    // PostgreSQL logs structures with uninitialised padding, and then a checksum of them.
    {"XLogRegisterData", Kind::kStaleInput, 0, 1},
    {"XLogRegisterBufData", Kind::kStaleInput, 1, 2},
};

// Threads synchronise through these, or share the state that they keep.
constexpr std::string_view kInTurn[] = {"pthread_mutex_lock",
                                        "pthread_mutex_trylock",
                                        "pthread_mutex_timedlock",
                                        "pthread_mutex_clocklock",
                                        "pthread_mutex_unlock",
                                        "pthread_cond_wait",
                                        "pthread_cond_timedwait",
                                        "pthread_cond_clockwait",
                                        "pthread_cond_signal",
                                        "pthread_cond_broadcast",
                                        "pthread_cond_destroy",
                                        "pthread_rwlock_rdlock",
                                        "pthread_rwlock_wrlock",
                                        "pthread_rwlock_tryrdlock",
                                        "pthread_rwlock_trywrlock",
                                        "pthread_rwlock_timedrdlock",
                                        "pthread_rwlock_timedwrlock",
                                        "pthread_rwlock_unlock",
                                        "pthread_spin_lock",
                                        "pthread_spin_trylock",
                                        "pthread_spin_unlock",
                                        "pthread_barrier_wait",
                                        "pthread_once",
                                        "pthread_create",
                                        "pthread_join",
                                        "pthread_detach",
                                        "sem_wait",
                                        "sem_trywait",
                                        "sem_timedwait",
                                        "sem_clockwait",
                                        "sem_post",
                                        "malloc",
                                        "calloc",
                                        "realloc",
                                        "free",
                                        "memalign",
                                        "aligned_alloc",
                                        "posix_memalign",
                                        "printf",
                                        "fprintf",
                                        "vfprintf",
                                        "__printf_chk",
                                        "__fprintf_chk",
                                        "__vfprintf_chk",
                                        "puts",
                                        "fputs",
                                        "fputc",
                                        "putc",
                                        "putchar",
                                        "fwrite",
                                        "fflush",
                                        "fopen",
                                        "fclose",
                                        "rand",
                                        "random",
                                        "localtime_r",
                                        "gmtime_r"};

// jemalloc has this, under one prefix or another.
constexpr std::string_view kMarkOfJemalloc = "mallctlnametomib";

struct Decoded {
  std::size_t offset;
  ZydisDecodedInstruction instruction;

  std::size_t end() const { return offset + instruction.length; }
  bool is_direct_branch() const { return instruction.raw.imm[0].is_relative != 0; }
};

// Nothing if any of it cannot be decoded.
std::vector<Decoded> decode_all(std::span<const std::uint8_t> function) {
  const Decoder decoder;
  std::vector<Decoded> all;
  for (std::size_t at = 0; at < function.size(); at = all.back().end()) {
    const auto instruction = decoder.decode(function.subspan(at));
    if (!instruction) return {};
    all.push_back({at, *instruction});
  }
  return all;
}

// Adds one more instruction to those that make way. Returns false if it cannot move.
bool move_instruction(protocol::Detour& detour, const ZydisDecodedInstruction& instruction,
                      std::span<const std::uint8_t> bytes) {
  const bool relative = (instruction.attributes & ZYDIS_ATTRIB_IS_RELATIVE) != 0;
  const bool conditional = instruction.meta.category == ZYDIS_CATEGORY_COND_BR;
  const bool ends_early = instruction.meta.branch_type != ZYDIS_BRANCH_TYPE_NONE && !conditional &&
                          bytes.size() < kJumpSize;
  if (ends_early || (relative && detour.displacement_at != 0)) return false;

  Bytes moved(bytes.begin(), bytes.end());
  std::size_t displacement_at = instruction.raw.imm[0].is_relative != 0
                                    ? instruction.raw.imm[0].offset
                                    : instruction.raw.disp.offset;
  if (conditional && bytes.size() < kJumpSize) {
    // The long form of the same jump ends four bytes later.
    if (bytes[0] >> 4 != 7) return false;
    const auto distance = std::bit_cast<std::array<std::uint8_t, 4>>(
        static_cast<std::int32_t>(instruction.raw.imm[0].value.s - 4));
    moved = {0x0f,        static_cast<std::uint8_t>(bytes[0] + 0x10),
             distance[0], distance[1],
             distance[2], distance[3]};
    displacement_at = 2;
  } else if (instruction.raw.imm[0].is_relative != 0 && instruction.raw.imm[0].size != 32) {
    // Prefixes have made it long, but its displacement would not reach back from the stub.
    return false;
  }
  if (relative) detour.displacement_at = detour.moved_size + displacement_at;
  std::ranges::copy(moved, &detour.moved[detour.moved_size]);
  detour.moved_size += moved.size();
  detour.replaced_size += bytes.size();
  return true;
}

void add_detour(const ElfFile& file, const GElf_Sym& symbol, const Wanted& wanted,
                protocol::KnownFile& known) {
  auto detour =
      plan_detour(file.read_at_address(symbol.st_value, symbol.st_size), wanted.calls_before);
  if (!detour || known.detour_count == known.detours.size()) return;
  detour->file_offset += file.offset_of(symbol.st_value).value_or(0);
  detour->kind = wanted.kind;
  detour->buffer_argument = wanted.buffer_argument;
  detour->size_argument = wanted.size_argument;
  // One function may have several names, and one name several versions.
  const std::span found = std::span(known.detours).first(known.detour_count);
  if (std::ranges::count(found, detour->file_offset, &protocol::Detour::file_offset) == 0) {
    known.detours[known.detour_count++] = *detour;
  }
}

}  // namespace

std::optional<protocol::Detour> plan_detour(std::span<const std::uint8_t> function,
                                            int calls_before) {
  const std::vector<Decoded> all = decode_all(function);
  auto next = all.begin();
  for (; calls_before > 0 && next != all.end(); ++next) {
    if (next->instruction.mnemonic == ZYDIS_MNEMONIC_CALL && next->is_direct_branch())
      --calls_before;
  }
  if (next == all.end()) return std::nullopt;

  const std::size_t start = next->offset;
  protocol::Detour detour{.file_offset = start};
  for (; detour.replaced_size < kJumpSize; ++next) {
    if (next == all.end() ||
        !move_instruction(detour, next->instruction,
                          function.subspan(next->offset, next->instruction.length))) {
      return std::nullopt;
    }
  }
  const auto jumps_inside = [&](const Decoded& other) {
    const std::size_t target = other.end() + other.instruction.raw.imm[0].value.s;
    return other.is_direct_branch() && target > start && target < start + detour.replaced_size;
  };
  if (std::ranges::any_of(all, jumps_inside)) return std::nullopt;
  return detour;
}

void find_functions(const ElfFile& file, Needs needs, protocol::KnownFile& known) {
  std::vector<Wanted> wanted;
  if (needs.layouts_differ) wanted.assign(std::begin(kWanted), std::end(kWanted));
  if (needs.relaxed) {
    for (const std::string_view name : kInTurn) wanted.push_back({name, Kind::kInTurn});
  }
  std::vector<std::string_view> names;
  std::ranges::transform(wanted, std::back_inserter(names), &Wanted::name);
  if (needs.layouts_differ) names.push_back(kMarkOfJemalloc);

  file.for_each_function(names, [&](std::string_view name, const GElf_Sym& symbol) {
    known.has_jemalloc |= needs.layouts_differ && name.ends_with(kMarkOfJemalloc);
    const auto found = std::ranges::find(wanted, name, &Wanted::name);
    if (found != wanted.end()) add_detour(file, symbol, *found, known);
  });
}

}  // namespace mvx
