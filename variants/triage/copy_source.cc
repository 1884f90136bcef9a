#include "variants/triage/copy_source.h"

#include <array>

#include "interpose/x86/processor_state.h"

namespace variants {
namespace {

// A vectorised loop moves this much at a time.
constexpr std::size_t kReach = 256;
// Fewer bytes would be the same by chance.
constexpr std::size_t kLeastMatch = 4;

// How many bytes around `place` are those around the watched ones, if those themselves are there.
std::size_t match_at(const protocol::WatchedBytes& watched, Address place) {
  const std::uint8_t* wanted = &watched.bytes[watched.size_before];
  const auto is_same = [&](std::ptrdiff_t offset) {
    return load<std::uint8_t>(place + offset) == wanted[offset];
  };
  std::ptrdiff_t end = 0;
  while (end < watched.size + watched.size_after && is_same(end)) ++end;
  if (end < watched.size || place == watched.address) return 0;
  std::ptrdiff_t start = 0;
  while (-start < watched.size_before && is_same(start - 1)) --start;
  return end - start;
}

}  // namespace

Address find_copy_source(const protocol::WatchedBytes& watched,
                         const interpose::Registers& registers) {
  // By the calling convention and in string instructions, these two move in step.
  const Address usual = registers.rsi + (watched.address - registers.rdi);
  if (match_at(watched, usual) >= kLeastMatch / 2) return usual;

  Address best = 0;
  std::size_t longest = kLeastMatch - 1;
  for (const Address pointer : interpose::general_registers(registers)) {
    // The stack holds stale copies of all that the thread has worked on.
    if (pointer == registers.rsp || !load<char>(pointer)) continue;
    for (Address place = pointer - kReach; place < pointer + kReach; ++place) {
      if (const std::size_t length = match_at(watched, place); length > longest) {
        best = place;
        longest = length;
      }
    }
  }
  return best;
}

}  // namespace variants
