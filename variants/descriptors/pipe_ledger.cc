#include "variants/descriptors/pipe_ledger.h"

#include <atomic>

namespace variants {
namespace {

// A pipe's state has its id, then these marks, then the count of its unread pointers.
constexpr unsigned kIdShift = 24;
constexpr std::uint64_t kExposed = std::uint64_t{1} << (kIdShift - 1);
constexpr std::uint64_t kUncounted = kExposed >> 1;
constexpr std::uint64_t kHasPrinted = kUncounted >> 1;
constexpr std::uint64_t kUnread = kHasPrinted - 1;

// A word in the table of pointers has a hash of the pipe and the pointer, and then how often that
// is in the pipe. With a count of 0 the word is free, and with this mark it stands for plain data.
constexpr std::uint64_t kPlain = std::uint64_t{1} << 15;
constexpr std::uint64_t kCount = kPlain - 1;
constexpr std::uint64_t kHash = ~(kPlain | kCount);
constexpr std::size_t kWays = 32;

protocol::PipeLedger& ledger() { return the_variant.arena().header(the_variant.id()).pipes; }

std::uint64_t hash_of(std::uint64_t id, Address pointer) {
  constexpr std::uint64_t kOdd = 0x9e3779b97f4a7c15;
  const std::uint64_t mixed = (id * kOdd ^ pointer) * kOdd;
  return (mixed ^ mixed >> 29) * kOdd & kHash;
}

std::span<std::atomic<std::uint64_t>> set_of(std::uint64_t hash) {
  const std::span all(ledger().pointers);
  return all.subspan((hash >> 32) % (all.size() / kWays) * kWays, kWays);
}

bool holds(std::uint64_t hash, std::uint64_t bits) {
  return std::ranges::any_of(set_of(hash), [&](std::uint64_t word) {
    return (word & kHash) == hash && (word & bits) != 0;
  });
}

// Changes the first word of the set for which `change` gives a new value.
bool change_first(std::uint64_t hash, auto change) {
  for (std::atomic<std::uint64_t>& place : set_of(hash)) {
    for (std::uint64_t word = place; const std::optional<std::uint64_t> changed = change(word);) {
      if (place.compare_exchange_weak(word, *changed)) return true;
    }
  }
  return false;
}

// Plain data is forgotten only if there is no other room.
bool insert(std::uint64_t word) {
  const auto take_unless = [&](std::uint64_t bits) {
    return change_first(word & kHash, [&](std::uint64_t old) {
      return (old & bits) == 0 ? std::optional(word) : std::nullopt;
    });
  };
  return take_unless(kPlain | kCount) || take_unless(kCount);
}

}  // namespace

std::uint64_t new_pipe_id() { return ++ledger().pipe_count; }

bool expose_all_pipes() {
  ledger().last_exposed = ledger().pipe_count.load();
  return std::ranges::any_of(ledger().pipes, [](const protocol::PipeLedger::Pipe& pipe) {
    return (pipe.state & kUnread) != 0;
  });
}

// Returns the state as it was.
std::uint64_t LedgerEntry::change_state(auto change) {
  for (std::uint64_t word = pipe_.state;;) {
    const bool is_own = word >> kIdShift == id_;
    const std::uint64_t state = is_own ? word & (2 * kExposed - 1) : 0;
    if (!is_own)
      pipe_.balances[0] = pipe_.balances[1] = pipe_.inherited[0] = pipe_.inherited[1] = 0;
    if (pipe_.state.compare_exchange_weak(word, id_ << kIdShift | change(state))) return state;
  }
}

LedgerEntry::LedgerEntry(std::uint64_t id)
    : id_(id), pipe_(ledger().pipes[id % ledger().pipes.size()]) {
  if (pipe_.state >> kIdShift != id) change_state([](std::uint64_t state) { return state; });
}

std::uint64_t LedgerEntry::state() const { return pipe_.state; }

bool LedgerEntry::expose() {
  return (change_state([](std::uint64_t state) { return state | kExposed; }) & kUnread) != 0;
}

bool LedgerEntry::is_exposed() const {
  return (state() & kExposed) != 0 || id_ <= ledger().last_exposed;
}

bool LedgerEntry::has_unread_pointers() const { return (state() & kUnread) != 0; }

void LedgerEntry::note_printed_pointer() {
  change_state([](std::uint64_t state) { return state | kHasPrinted; });
}

bool LedgerEntry::has_printed_pointers() const { return (state() & kHasPrinted) != 0; }

void LedgerEntry::add_to_balance(unsigned direction, std::int64_t bytes) {
  pipe_.balances[direction] += bytes;
}

std::int64_t LedgerEntry::balance(unsigned direction) const { return pipe_.balances[direction]; }

void LedgerEntry::inherit(unsigned direction, std::int64_t bytes) {
  pipe_.balances[direction] = pipe_.inherited[direction] = bytes;
}

bool LedgerEntry::take_inherited(unsigned direction, std::int64_t bytes) {
  return pipe_.inherited[direction] > 0 && pipe_.inherited[direction].fetch_sub(bytes) > 0;
}

void LedgerEntry::stop_counting() {
  change_state([](std::uint64_t state) { return state | kUncounted; });
}

bool LedgerEntry::is_counted() const { return (state() & kUncounted) == 0; }

// A reader and a writer each put their word in before they look for the other's.
std::optional<bool> LedgerEntry::add_pointer(Address pointer) {
  const std::uint64_t hash = hash_of(id_, pointer);
  const auto add_one = [&](std::uint64_t word) {
    return word - (hash + 1) < kCount - 1 ? std::optional(word + 1) : std::nullopt;
  };
  change_state([](std::uint64_t state) { return state + 1; });
  if (change_first(hash, add_one) || insert(hash + 1))
    return !is_exposed() && !has_plain_data(pointer);
  change_state([](std::uint64_t state) { return state - ((state & kUnread) != 0 ? 1 : 0); });
  return std::nullopt;
}

bool LedgerEntry::has_pointer(Address pointer) const {
  return holds(hash_of(id_, pointer), kCount);
}

void LedgerEntry::remove_pointer(Address pointer) {
  const std::uint64_t hash = hash_of(id_, pointer);
  const auto remove_one = [&](std::uint64_t word) {
    return word - (hash + 1) < kCount ? std::optional(word - 1) : std::nullopt;
  };
  if (change_first(hash, remove_one))
    change_state([](std::uint64_t state) { return state - ((state & kUnread) != 0 ? 1 : 0); });
}

bool LedgerEntry::add_plain_data(Address pointer) {
  if (!has_plain_data(pointer)) insert(hash_of(id_, pointer) | kPlain);
  return !has_pointer(pointer);
}

bool LedgerEntry::has_plain_data(Address pointer) const {
  return holds(hash_of(id_, pointer), kPlain);
}

}  // namespace variants
