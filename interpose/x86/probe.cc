#include "interpose/x86/probe.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "interpose/program_memory.h"
#include "interpose/rewriter.h"
#include "interpose/x86/polling.h"
#include "interpose/x86/processor_state.h"

namespace interpose {
namespace {

constexpr unsigned kMaxStepsPerRound = 400;
// With a counter in memory, the flags still repeat now and then, but not thrice in a row.
constexpr unsigned kVisitsNeeded = 4;

constexpr std::uint64_t kResumeFlag = 0x10000;
constexpr std::size_t kStackBelow = 128;
constexpr std::size_t kStackDigested = 512;

// Of the vector registers, and of the stack where a compiler keeps a loop's variables.
std::uint64_t digest_other_state(const Thread& thread) {
  alignas(16) std::array<std::uint64_t, 128> state{};
  asm volatile("fxsave64 %0" : "+m"(state));
  copy_readable_part(&state[64], thread.registers.rsp - kStackBelow, kStackDigested);
  std::uint64_t digest = 0;
  for (const std::uint64_t word : state)
    digest = (std::rotl(digest, 23) ^ word) * 0x9e3779b97f4a7c15;
  return digest;
}

}  // namespace

void Probe::start(Thread& thread, Address address) {
  if (is_at_stub(thread)) return;
  *this = {};
  address_ = address;
  start_stepping(thread);
}

void Probe::watch_store(const Thread& thread) {
  std::array<std::uint8_t, 16> code{};
  copy_readable_part(code.data(), previous_.rip, code.size());
  const std::optional<Address> target = target_of(code, previous_, thread.registers.rip);
  if (!target || *target - (registers_.rsp - kStackBelow) < kStackDigested) return;
  const Address word = align_down(*target, sizeof(std::uint64_t));
  auto* place = std::ranges::find_if(
      stores_, [word](const auto& store) { return store.address == word || store.address == 0; });
  if (place == stores_.end()) {
    repeats_ = false;
  } else if (place->address == 0) {
    *place = {word, load<std::uint64_t>(word).value_or(0)};
  }
}

// A word is first seen in mid-round, so its first change says nothing.
void Probe::look_at_stores() {
  for (std::size_t i = 0; i < stores_.size() && stores_[i].address != 0; ++i) {
    const auto value = load<std::uint64_t>(stores_[i].address).value_or(0);
    if (std::exchange(stores_[i].value, value) != value && visits_ > 2) changed_stores_ |= 1U << i;
  }
}

Probe::Verdict Probe::visit(const Thread& thread) {
  Registers now = thread.registers;
  now.rflags &= ~(kResumeFlag | kTrapFlag);
  const std::uint64_t digest = digest_other_state(thread);
  if (visits_++ != 0) {
    repeats_ &= now == registers_ && digest == digest_;
    unsigned changed = 0;
    for (unsigned i = 0; i < kRegisterCount; ++i) {
      const std::uint64_t value = as_array(now)[i];
      const std::uint64_t difference = value - as_array(registers_)[i];
      if (difference == 0) continue;
      ++changed;
      // A pointer that moves on is a search, not a wait.
      counts_ &= (difference == 1 || difference == UINT64_MAX) && value < std::uint64_t{1} << 40 &&
                 (visits_ == 2 || i == counter_);
      counter_ = i;
    }
    counts_ &= changed == 1 && reads_;
  }
  look_at_stores();
  registers_ = now;
  digest_ = digest;
  if (!repeats_ && !counts_) return Verdict::kWorking;
  if (visits_ < kVisitsNeeded) return Verdict::kUndecided;
  return repeats_ && changed_stores_ == 0 ? Verdict::kRepeating : Verdict::kCounting;
}

Probe::Verdict Probe::step(Thread& thread) {
  if (visits_ != 0) watch_store(thread);
  previous_ = thread.registers;
  Verdict verdict = Verdict::kUndecided;
  if (++steps_ > kMaxStepsPerRound * (visits_ + 1) || is_at_stub(thread)) {
    verdict = Verdict::kWorking;
  } else if (thread.registers.rip == address_) {
    verdict = visit(thread);
  }
  if (verdict != Verdict::kUndecided) {
    stop_stepping(thread);
  } else if (visits_ != 0) {
    const auto code = load<std::array<std::uint8_t, 8>>(thread.registers.rip);
    const Effect effect = code ? effect_of(*code) : Effect::kAnything;
    counts_ &= effect != Effect::kAnything;
    reads_ |= effect == Effect::kReads;
  }
  return verdict;
}

}  // namespace interpose
