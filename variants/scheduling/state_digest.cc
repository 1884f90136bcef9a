#include "variants/scheduling/state_digest.h"

#include <bit>

#include "interpose/loader.h"
#include "interpose/x86/processor_state.h"

namespace variants {

protocol::PointerForms Normaliser::own_forms() {
  constexpr std::size_t kPointerGuard = 0x30;  // In glibc's thread control block.
  protocol::PointerForms forms{
      .windows = {},
      .guard = load<std::uint64_t>(interpose::thread_pointer() + kPointerGuard).value_or(0)};
  for (const Address start :
       std::span(settings().windows).first(the_variant.arena().geometry().variant_count)) {
    const std::uint64_t window = start / protocol::kWindowSize;
    forms.windows[window / 64 % 2] |= std::uint64_t{1} << window % 64;
  }
  return forms;
}

std::uint64_t Normaliser::normalise(std::uint64_t word, Address place) const {
  // malloc mixes the number of the page into the links of its free lists. The top half of one
  // often outlasts the rest.
  constexpr std::uint64_t kWindowInPageNumber = 0xf0000000;
  const std::uint64_t link = word ^ place / kPageSize;
  if (unlikely(link == 0 || (place != 0 && (link ^ place) >> 32 == 0)))
    word = link & ~kWindowInPageNumber;
  // So does that of a list's last link, which is the top of the page's number.
  if (is_top_of_page_number(word >> 32)) return word | std::uint64_t{7} << 32;
  // setjmp and atexit mangle theirs.
  if (const std::uint64_t plain = std::rotr(word, 17) ^ forms_.guard; unlikely(is_pointer(plain)))
    word = plain;
  // The vDSO is the monitor's, which the kernel places.
  if (unlikely(interpose::program_vdso.contains(word)))
    return word - interpose::program_vdso.start + 1;
  // Small fields may have been stored over the top of a stale pointer. A floating-point number has
  // more there.
  const Address bottom = word >> 61 == 0 ? word << 16 >> 16 : 0;
  return is_pointer(bottom) ? word | (protocol::kWindowSize * 127) : word;
}

std::uint64_t Normaliser::digest(std::span<const std::uint64_t> words, Address place) const {
  constexpr std::uint64_t kOdd = 0x9e3779b97f4a7c15;
  std::uint64_t low = 0;
  std::uint64_t high = 0;
  for (const std::uint64_t word : words) {
    const std::uint64_t plain = word != 0 ? normalise(word, place) : 0;
    low = std::rotl((low ^ (plain & UINT32_MAX)) * kOdd + 1, 29);
    high = std::rotl((high ^ plain >> 32) * kOdd + 1, 29);
  }
  return (high * kOdd >> 32 << 32) | low * kOdd >> 32;
}

}  // namespace variants
