#include "mvx/elf/site_finder.h"

#include <emmintrin.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "mvx/elf/decoder.h"
#include "mvx/elf/function_table.h"

namespace mvx {
namespace {

constexpr std::size_t kLongestInstruction = 15;
constexpr std::uint8_t kSegmentLimit = 0x03;  // The second byte of LSL.
// Decoding further than this from a known start costs more than trapping does.
constexpr std::uint64_t kLongestRun = std::uint64_t{256} << 10;

// The addresses in a segment where the bytes of one of the instructions stand.
void find_candidates(const ElfFile& file, const GElf_Phdr& segment,
                     std::vector<std::uint64_t>& found) {
  constexpr std::size_t kStep = 64 << 10;
  constexpr std::size_t kLanes = sizeof(__m128i);
  std::array<std::uint8_t, kStep + 2 * kLanes> buffer{};
  for (std::uint64_t done = 0; done < segment.p_filesz; done += kStep) {
    const std::size_t wanted = std::min<std::uint64_t>(segment.p_filesz - done, kStep + 2);
    const std::size_t size =
        file.read(segment.p_offset + done, std::span(buffer).first(wanted)).size();
    if (size == 0) return;
    std::fill_n(&buffer[size], kLanes + 2, 0);
    const auto equal = [&](std::size_t at, std::uint8_t byte, std::uint8_t mask = 0xff) {
      return _mm_cmpeq_epi8(_mm_loadu_si128(reinterpret_cast<const __m128i*>(&buffer[at])) &
                                _mm_set1_epi8(static_cast<char>(mask)),
                            _mm_set1_epi8(static_cast<char>(byte)));
    };
    for (std::size_t at = 0; at < std::min(size, kStep); at += kLanes) {
      const __m128i rest = equal(at + 1, 0x31) | equal(at + 1, 0xa2) |
                           (equal(at + 1, 0x01) & equal(at + 2, 0xf9)) |
                           (equal(at + 1, kSegmentLimit) & equal(at + 2, 0xc0, 0xc0));
      for (unsigned hits = _mm_movemask_epi8(equal(at, 0x0f) & rest); hits != 0; hits &= hits - 1) {
        found.push_back(segment.p_vaddr + done + at + std::countr_zero(hits));
      }
    }
  }
}

enum class Verdict { kInstruction, kSomethingElse, kUnknown };

// Decodes up to each candidate in turn, carrying on within a function.
class Sweep {
 public:
  explicit Sweep(const ElfFile& file) : file_(file), functions_(file) {}

  Verdict judge(std::uint64_t address) {
    const auto function = functions_.before(address);
    if (!function) return Verdict::kUnknown;
    if (function->start != function_start_) {
      position_ = function_start_ = function->start;
      in_data_ = false;
    }
    if (position_ <= address && !in_data_) {
      if (address - position_ > kLongestRun) return Verdict::kUnknown;
      advance_past(address);
    }
    // What follows a function and is not code is a table, as in OpenSSL. Inside one it is an
    // instruction that the decoder does not know.
    if (in_data_) return position_ < function->end ? Verdict::kUnknown : Verdict::kSomethingElse;
    if (!last_is_wanted_) return Verdict::kSomethingElse;
    // Neither one with a prefix, nor one in what only seems to be code, is safe to rewrite.
    return last_start_ == address && address < function->end ? Verdict::kInstruction
                                                             : Verdict::kUnknown;
  }

 private:
  void advance_past(std::uint64_t address) {
    const std::uint64_t start = position_;
    const Bytes code = file_.read_at_address(start, address - start + kLongestInstruction);
    while (position_ <= address) {
      const auto instruction =
          decoder_.decode(std::span(code).subspan(std::min(position_ - start, code.size())));
      in_data_ = !instruction;
      if (in_data_) return;
      const ZydisMnemonic name = instruction->mnemonic;
      last_is_wanted_ = name == ZYDIS_MNEMONIC_RDTSC || name == ZYDIS_MNEMONIC_RDTSCP ||
                        name == ZYDIS_MNEMONIC_CPUID || name == ZYDIS_MNEMONIC_LSL;
      // LSL may need a REX prefix to name its registers.
      const bool has_rex = name == ZYDIS_MNEMONIC_LSL && code[position_ - start] >> 4 == 4;
      last_start_ = position_ + (has_rex ? 1 : 0);
      position_ += instruction->length;
    }
  }

  const ElfFile& file_;
  FunctionTable functions_;
  Decoder decoder_{Decoder::Detail::kMinimal};
  std::uint64_t function_start_ = 0;
  std::uint64_t position_ = 0;
  std::uint64_t last_start_ = 0;
  bool last_is_wanted_ = false;
  bool in_data_ = false;
};

}  // namespace

protocol::InstructionSites find_instruction_sites(const ElfFile& file) {
  std::vector<std::uint64_t> candidates;
  protocol::InstructionSites sites;
  std::uint64_t first_address = 0;
  for (const GElf_Phdr& segment : file.segments()) {
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_X) == 0) continue;
    // The monitor's test of whether a mapping is covered knows of one range only.
    if (sites.searched_end != 0) return {};
    first_address = segment.p_vaddr;
    sites.searched_start = segment.p_offset;
    sites.searched_end = segment.p_offset + segment.p_filesz;
    find_candidates(file, segment, candidates);
  }
  if (candidates.empty()) return sites;

  Sweep sweep(file);
  for (const std::uint64_t address : candidates) {
    const std::uint64_t offset = sites.searched_start + (address - first_address);
    // Another segment claims the same address, so the sweep would read other bytes.
    if (file.offset_of(address) != offset) return {};
    const Verdict verdict = sweep.judge(address);
    if (verdict == Verdict::kSomethingElse) continue;
    if (verdict == Verdict::kInstruction && sites.count < sites.offsets.size() &&
        offset <= UINT32_MAX) {
      sites.offsets[sites.count++] = offset;
    } else if (const Bytes second = file.read_at_address(address + 1, 1);
               second != Bytes{kSegmentLimit}) {
      (second == Bytes{0xa2} ? sites.has_other_cpuid : sites.has_other_counter) = true;
    }
  }
  return sites;
}

}  // namespace mvx
